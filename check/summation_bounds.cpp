// Operators that add many terms, in an order that each kernel chooses for itself.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "error_bounds.hpp"
#include "functions/attention_parts.hpp"
#include "functions/blocks.hpp"

namespace tandem {
namespace {

using Bound = std::optional<Tensor>;
using Tensors = std::vector<Tensor>;

/// Reductions and row kernels add in trees, with no chain longer than this.
constexpr int64_t longest_chain = 512;

/// Independent roundings grow as the root of their number, and go with the terms' magnitudes.
double scatter_of(int64_t terms, DType dtype) {
    return (2 * std::sqrt(static_cast<double>(terms)) + 8) * roundoff(dtype);
}

/// Alike terms of one sign can all round the same way, and then the sum is as large as they are.
double drift_of(int64_t terms, DType dtype) {
    return static_cast<double>(terms) / 2 * roundoff(dtype);
}

/// For terms that all have one sign.
double relative_bound(int64_t terms, DType dtype) {
    return scatter_of(terms, dtype) + drift_of(terms, dtype);
}

/// For an operator that is linear in each float input: the same on absolute values gives the sum of
/// the terms' magnitudes.
Tensor linear_bound(const Op& op, Tensors inputs, const Tensor& result, int64_t terms,
                    double term_error) {
    for (Tensor& input : inputs) {
        input = is_float(input.dtype()) ? abs(input) : input;
    }
    const DType dtype = result.dtype();
    const Tensor magnitudes = dispatch(op, inputs);
    // Only sums in f16 are this coarse, and they underflow as that does.
    const double underflow = term_error >= 8 * roundoff(DType::f16) ? 0x1p-25 : least_normal(dtype);
    const Tensor least =
        scalar_tensor(result.device(), dtype, static_cast<double>(terms + 1) * underflow);
    return plus_share(plus_share(least, result, drift_of(terms, dtype)), magnitudes,
                      scatter_of(terms, dtype) + term_error);
}

int64_t terms_of(const Op& product, const Shape& x, const Shape& weights) {
    return std::holds_alternative<Conv>(product) ? axes_from(weights, 1).count() : x[-1];
}

/// The terms that a strict bound counts at least. With these, few results that are right fail it.
constexpr int64_t least_counted = 64;

/// Whether a partial product leaves the range depends on the order, so then any result is right.
Tensor product_bound(const Op& op, const Tensor& x, const Tensor& result, int64_t terms) {
    const Tensor large = dispatch(op, {maximum(abs(x), 1)});
    const Tensor small = dispatch(op, {where(equal(x, 0), 1, minimum(abs(x), 1))});
    const Tensor in_range = less(large, infinity) & greater(small, least_normal(x.dtype()));
    return where(in_range, abs(result) * (2 * static_cast<double>(terms) * roundoff(x.dtype())),
                 infinity);
}

Tensor softmax_bound(const Softmax& op, const Tensor& result) {
    const double relative =
        relative_bound(std::min(result.shape()[-1], longest_chain), DType::f32) +
        48 * roundoff(DType::f32);
    return op.log ? abs(result) * (16 * roundoff(DType::f32)) + 4 * relative
                  : result * relative + least_normal(DType::f32);
}

/// An error in the mean shifts every value. One in the variance scales them.
Tensor norm_bound(const Norm& op, const Tensors& inputs, const Tensor& result) {
    const Tensor& x = inputs[0];
    const double relative = relative_bound(std::min(x.shape()[-1], longest_chain / 2), DType::f32) +
                            16 * roundoff(DType::f32);
    const Tensor centred = op.centred ? x - mean(x, {-1}, true) : x;
    const Tensor spread = sqrt(mean(centred * centred, {-1}, true) + op.epsilon);
    const Tensor size = abs(centred) / spread;
    const Tensor shift = mean(abs(x), {-1}, true) / spread * (op.centred ? relative : 0);
    const Tensor bare = size * relative + shift * (1 + size);
    return (inputs.size() > 1 ? bare * abs(inputs[1]) : bare) +
           abs(result) * (4 * roundoff(DType::f32)) + least_normal(DType::f32);
}

Tensor group_norm_bound(const GroupNorm& op, const Tensor& x, const Tensor& result) {
    const auto [images, pixels, channels] = GroupNorm::geometry(x.shape());
    const auto as_rows = [&, batch = images, length = pixels](const Tensor& values) {
        return reshape(move_axis(reshape(values, {batch, length, -1}), 2, 1),
                       {batch, op.groups, -1});
    };
    const Tensor bound = norm_bound({true, op.epsilon}, {as_rows(x)}, as_rows(result));
    return reshape(move_axis(reshape(bound, {images, channels, pixels}), 1, 2), x.shape());
}

/// `last` is the operator's last input.
Tensor keys_in_reach(const Attention& op, int64_t queries, int64_t keys, const Tensor& last) {
    const Device& cpu = last.device();
    const Tensor lengths =
        op.has_lengths ? along(minimum(last, keys), 0, 4) : scalar_tensor(cpu, DType::i64, keys);
    const Tensor behind = with_axis(iota(cpu, queries), 1) +
                          (lengths - keys + op.causal.value_or(keys)) - iota(cpu, keys);
    return less(iota(cpu, keys), lengths) & greater_equal(behind, 0) &
           less(behind, op.window.value_or(INT64_MAX));
}

/// Each result has two terms, of which the first's sign and the second's may differ.
Tensor rotary_bound(const Op& op, const Tensors& inputs) {
    const auto with_sines = [&](const Tensor& sines) {
        return abs(dispatch(op, {abs(inputs[0]), abs(inputs[1]), sines}));
    };
    return maximum(with_sines(abs(inputs[2])), with_sines(-abs(inputs[2]))) *
               (4 * roundoff(DType::f32)) +
           4 * least_normal(DType::f32);
}

/// An activation whose multiple is within rounding of a tie may go to int8 either way.
Tensor block_bound(const Op& op, const Tensors& inputs, const Tensor& result, double term_error) {
    const BlockFormat& format = std::get<BlockMatMul>(op).format;
    const int64_t k = inputs[0].shape()[-1];
    const Tensor sizes = abs(inputs[0]);
    Tensor errors = sizes * (scatter_of(k, DType::f32) + term_error);
    if (format.int8_activations) {
        const Tensor padded = pad_axis(sizes, -1, 0, round_up(k, format.block_size) - k);
        const Tensor blocks = reshape(padded, {-1, format.block_size});
        const Tensor steps = max(blocks, {1}, true) / 127;
        const Tensor multiples = blocks / maximum(steps, least_normal(DType::f32));
        const Tensor ties = less(abs(multiples - floor(multiples) - 0.5), 0x1p-12);
        const Tensor all = where(ties, steps, 0) +
                           round(multiples) * steps * (scatter_of(k, DType::f32) + term_error);
        errors = part(reshape(all, padded.shape()), -1, 0, k);
    }
    return plus_share(carried_through(op, inputs, errors), result, drift_of(k, DType::f32)) +
           static_cast<double>(k + 1) * least_normal(DType::f32);
}

/// An error in a score is a relative error in its weight, and so in the weighted magnitudes.
Tensor attention_bound(Attention op, Tensors inputs, const Tensor& result, double term_error) {
    for (size_t i = 0; i < op.views.size(); ++i) {
        if (const std::optional<HeadsView> view = std::exchange(op.views[i], {})) {
            const Tensors places = offsets_along_axes(result.device(), *view);
            inputs[i] =
                pick(flattened(inputs[i]), places[0] + places[1] + places[2] + places[3], 0);
        }
    }
    const auto lengths = [&](size_t which) {
        // What is not finite is hidden, or else spoils the result whatever its bound.
        const Tensor x = where(less(abs(inputs[which]), infinity), inputs[which], 0);
        return minimum(sqrt(sum(x * x, {3}, true)), std::numeric_limits<float>::max());
    };
    const Tensor queries = lengths(0);
    Tensor keys = lengths(1);
    if (op.has_lengths) {
        keys = where(
            less(along(iota(keys.device(), keys.shape()[2]), 2, 4), along(inputs.back(), 0, 4)),
            keys, 0);
    }
    const Tensor longest_key =
        repeat(max(keys, {2}, true), 1, queries.shape()[1] / keys.shape()[1]);
    Tensor score = queries * longest_key *
                   (std::abs(op.scale) * (relative_bound(inputs[0].shape()[3], DType::f32) +
                                          (op.soft_cap > 0 ? 32 * roundoff(DType::f32) : 0)));
    if (inputs.size() > size_t{3} + op.has_sinks + op.has_lengths) {
        const Tensor seen =
            where(keys_in_reach(op, queries.shape()[2], keys.shape()[2], inputs.back()), inputs[3],
                  -infinity);
        const Tensor largest = abs(max(seen, {3}, true));
        const Tensor shift = tile(largest, {queries.shape()[0] / largest.shape()[0], 1, 1, 1});
        // A query that sees no key has no weights to be wrong.
        score = score + where(less(shift, infinity), shift, 0) * (2 * roundoff(DType::f32));
    }
    const Tensor relative = minimum(2 * score, 2) + (2 * scatter_of(keys.shape()[2], DType::f32) +
                                                     64 * roundoff(DType::f32) + term_error);
    inputs[2] = abs(inputs[2]);
    return dispatch(op, inputs) * (op.tokens_first ? move_axis(relative, 1, 2) : relative) +
           abs(result) * (2 * drift_of(keys.shape()[2], DType::f32)) + least_normal(DType::f32);
}

/// An overlap within rounding of the threshold may fall on either side.
Tensor suppress_bound(const NonMaxSuppression& op, const Tensors& inputs, const Tensor& result) {
    const auto differs = [&](float factor) {
        return not_equal(
            dispatch(NonMaxSuppression{op.overlap * factor, op.lowest, op.most}, inputs), result);
    };
    return where(differs(1 - 1e-6F) | differs(1 + 1e-6F),
                 scalar_tensor(result.device(), DType::f32, inputs[0].shape()[1]), 0);
}

/// Each pass rounds a twiddle, a product and a few sums, and every point has a part in every
/// result.
Tensor fft_bound(const Tensor& x) {
    const auto bits = static_cast<double>(std::bit_width<size_t>(x.shape()[-2]));
    const Tensor bound = sum(abs(x), {-2, -1}, true) * ((4 * bits + 8) * roundoff(x.dtype()));
    return broadcast_to(bound + 4 * static_cast<double>(x.shape()[-2]) * least_normal(x.dtype()),
                        x.shape());
}

/// A bin sums four pixels for each of its samples.
Tensor roi_bound(const Op& op, Tensors inputs, const Tensor& result) {
    const Tensor samples = prod(element(inputs[2], 2, 2), {1});
    const Tensor terms = along(where(greater(samples, 1), samples, 1) * 4, 0, 4);
    inputs[0] = abs(inputs[0]);
    return dispatch(op, inputs) * (terms + 8) * roundoff(result.dtype()) +
           terms * least_normal(result.dtype());
}

/// A recurrence may damp or magnify the errors of its steps. So it is run again with each step's
/// sums off by their whole bound, and a sequence may stray a few times as far as it did then.
Tensor recurrent_bound(const Recurrent& op, const Tensors& inputs, const Tensor& result) {
    const auto finite = [](const Tensor& x) { return where(less(abs(x), infinity), abs(x), 0); };
    const Tensor largest_state =
        maximum(max(finite(part(result, 0, 0, inputs[0].shape()[0]))), max(finite(inputs[2])));
    Tensor errors = (finite(inputs[0]) + sum(finite(inputs[1]), {3}) * largest_state + 1) *
                    scatter_of(result.shape()[-1], DType::f32);
    if (op.rounds_state) {
        // An element of h that is near a tie may be rounded the other way.
        errors = errors + max(finite(inputs[1]), {3}) * (largest_state / 127);
    }
    Tensor strayed = finite(result) * (16 * roundoff(DType::f32)) + least_normal(DType::f32);
    for (const int64_t stream : {0, 1}) {
        const Tensor coins = dispatch(Random{errors.shape(), false, stream},
                                      {scalar_tensor(result.device(), DType::i64, 0)});
        Tensors disturbed = inputs;
        disturbed[0] = inputs[0] + where(less(coins, 0.5), errors, -errors);
        strayed = maximum(strayed, 4 * max(finite(dispatch(op, disturbed) - result), {0, 3}, true));
    }
    return strayed;
}

}  // namespace

Tensor carried_through(const Op& product, const Tensors& inputs, const Tensor& x_errors) {
    const auto* blocks = std::get_if<BlockMatMul>(&product);
    if (blocks == nullptr) {
        return dispatch(product, {x_errors, abs(inputs[1])});
    }
    const int64_t k = x_errors.shape()[-1];
    const int64_t rows = ceil_div(1 << 20, k);  // A few are widened at a time.
    Tensors parts;
    for (int64_t first = 0; first < inputs[1].shape()[0]; first += rows) {
        Tensors slab;
        for (const Tensor& weights : std::span(inputs).subspan(1)) {
            slab.push_back(part(weights, 0, first, first + rows));
        }
        parts.push_back(gemm(x_errors, abs(part(dequantized_blocks(*blocks, slab), 1, 0, k)), {},
                             {.transpose_b = true}));
    }
    return concat(parts, -1);
}

bool has_strict_bound(const Request& request) {
    const auto* conv = std::get_if<Conv>(&request.op);
    const bool is_plain =
        conv != nullptr ? conv->options.groups == 1 : std::holds_alternative<MatMul>(request.op);
    return is_plain && is_float(request.inputs[0].dtype) &&
           terms_of(request.op, request.inputs[0].shape, request.inputs[1].shape) >=
               2 * least_counted;
}

Tensor strict_bound(const Op& product, Tensors inputs, const Tensor& result, double term_error) {
    const auto* conv = std::get_if<Conv>(&product);
    const int x_axis = conv != nullptr && conv->options.layout == Layout::channels_first ? 1 : -1;
    const int weights_axis = conv != nullptr ? 1 : std::get<MatMul>(product).transpose_b ? -1 : -2;
    const int64_t terms = terms_of(product, inputs[0].shape(), inputs[1].shape());
    const int64_t counted =
        ceil_div(inputs[0].shape()[x_axis] * std::max(terms / 16, least_counted), terms);
    inputs[0] = part(inputs[0], x_axis, 0, counted);
    inputs[1] = part(inputs[1], weights_axis, 0, counted);
    return linear_bound(product, std::move(inputs), result, terms, term_error);
}

std::optional<Tensor> bound_of_sums(const Op& op, const Tensors& inputs, const Tensor& result,
                                    double term_error) {
    if (const auto* suppress = std::get_if<NonMaxSuppression>(&op)) {
        return suppress_bound(*suppress, inputs, result);
    }
    if (!is_float(result.dtype())) {
        return std::nullopt;
    }
    const auto linear = [&](int64_t terms) -> Bound {
        return linear_bound(op, inputs, result, terms, term_error);
    };
    const Overloaded bound{
        [&](const MatMul&) { return linear(terms_of(op, inputs[0].shape(), inputs[1].shape())); },
        [&](const BlockMatMul&) -> Bound { return block_bound(op, inputs, result, term_error); },
        [&](const Rotary&) -> Bound { return rotary_bound(op, inputs); },
        [&](const Conv&) { return linear(terms_of(op, inputs[0].shape(), inputs[1].shape())); },
        [&](const Resample&) { return linear(inputs[1].shape()[1]); },
        [&](const Pool& pool) {
            return pool.kind == PoolKind::max ? Bound()
                                              : linear(Shape(pool.options.kernel).count());
        },
        [&](const Reduce& reduce) -> Bound {
            const int64_t terms = reduce.geometry(inputs[0].shape()).length;
            if (reduce.kind == ReduceKind::prod) {
                return product_bound(op, inputs[0], result, terms);
            }
            return reduce.kind == ReduceKind::min || reduce.kind == ReduceKind::max
                       ? Bound()
                       : linear(std::min(terms, longest_chain));
        },
        [&](const Scan& scan) -> Bound {
            const int64_t terms = inputs[0].shape()[scan.axis];
            return scan.product ? product_bound(op, inputs[0], result, terms) : linear(terms);
        },
        [&](const Fft&) -> Bound { return fft_bound(inputs[0]); },
        [&](const RoiAlign&) -> Bound { return roi_bound(op, inputs, result); },
        [&](const Recurrent& cell) -> Bound { return recurrent_bound(cell, inputs, result); },
        [&](const Softmax& softmax) -> Bound { return softmax_bound(softmax, result); },
        [&](const Norm& norm) -> Bound { return norm_bound(norm, inputs, result); },
        [&](const GroupNorm& norm) -> Bound { return group_norm_bound(norm, inputs[0], result); },
        [&](const Attention& attention) -> Bound {
            return attention_bound(attention, inputs, result, term_error);
        },
        [&](const ImageOp& image) -> Bound {
            if (std::holds_alternative<imaging::Integral>(image.kind)) {
                return linear(inputs[0].shape()[1] + inputs[0].shape()[2]);
            }
            // The arithmetic is the same on both sides, but a device may flush denormals.
            return Tensor::full(result.device(), result.type(), 0x1p-100);
        },
        [&](const Custom&) -> Bound {
            // Nothing is known of a user's arithmetic.
            const Tensor size = abs(widened(result));
            return broadcast_to(max(where(less(size, infinity), size, 0)) *
                                    std::max(1e-4, 4 * roundoff(result.dtype())),
                                result.shape());
        },
        [](const auto&) { return Bound(); }};
    return std::visit(bound, op);
}

}  // namespace tandem
