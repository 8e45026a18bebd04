#include <algorithm>
#include <cmath>

#include "functions/attention_parts.hpp"

namespace tandem {
namespace {

/// matmul(probabilities, values), without the terms of the keys that are not seen. Those would turn
/// an infinite value into NaN.
Tensor over_seen_values(const Tensor& probabilities, const Tensor& seen, const Tensor& values) {
    const auto meets = [&](const Tensor& flags) {
        return greater(matmul(cast(seen, DType::f32), cast(flags, DType::f32)), 0);
    };
    const Tensor y = matmul(probabilities, where(less(abs(values), infinity), values, 0));
    const Tensor raised = where(meets(~less(values, infinity)), y + infinity, y);
    return where(meets(~greater(values, -infinity)), raised - infinity, raised);
}

Tensor fused_attention(std::vector<Tensor> inputs, const std::optional<Tensor>& mask, double scale,
                       const AttentionOptions& options) {
    const int64_t keys = inputs[1].shape()[2];
    Attention op{.scale = static_cast<float>(scale),
                 .window = options.window,
                 .soft_cap = std::max(options.soft_cap, 0.0F),
                 .has_sinks = options.sinks.has_value(),
                 .has_lengths = options.lengths.has_value()};
    in_context("attention", [&] {
        if (options.causal) {
            op.causal = options.lengths ? keys - inputs[0].shape()[2]
                                        : std::min(options.past, options.window ? INT32_MAX : keys);
        }
        if (mask) {
            const Shape& own = inputs.emplace_back(fitted_mask(*mask, keys)).shape();
            require(own[0] == 1 || own[0] == with_rank(inputs[0].shape(), 4)[0],
                    "the mask {} does not fit the queries {}", mask->shape(), inputs[0].shape());
        }
        if (options.sinks) {
            inputs.push_back(as(*options.sinks, DType::f32));
        }
        if (options.lengths) {
            inputs.push_back(per_sequence(*options.lengths));
        }
    });
    return dispatch(op, inputs);
}

/// Scores, with -infinity for the keys that are past a length, the causal limit or the window.
Tensor within_reach(Tensor scores, const AttentionOptions& options) {
    const Device device = scores.device();
    const int64_t queries = scores.shape()[2];
    const Tensor keys = iota(device, scores.shape()[3]);
    Tensor past =
        scalar_tensor(device, DType::i64, std::clamp<int64_t>(options.past, INT32_MIN, INT32_MAX));
    if (options.lengths) {
        const Tensor lengths =
            along(minimum(per_sequence(*options.lengths), scores.shape()[3]), 0, 4);
        scores = where(less(keys, lengths), scores, -infinity);
        past = lengths - queries;
    }
    require(!options.window || options.causal, "a window needs a causal limit");
    if (!options.causal) {
        return scores;
    }
    const Tensor behind = with_axis(iota(device, queries), 1) + past - keys;
    return where(greater_equal(behind, 0) & less(behind, options.window.value_or(INT64_MAX)),
                 scores, -infinity);
}

}  // namespace

Tensor additive_mask(const Tensor& mask, DType dtype) {
    return mask.dtype() == DType::boolean
               ? where(mask, scalar_tensor(mask.device(), dtype, 0), -infinity)
               : as(mask, dtype);
}

Tensor behind_mask(const Tensor& scores, const Tensor& mask) {
    return where(equal(mask, -infinity), -infinity, scores + mask);
}

Tensor probabilities_of(const Tensor& scores) {
    return where(equal(max(scores, {-1}, true), -infinity), 0, softmax(scores));
}

Tensor causal_mask(const Device& device, int64_t queries, int64_t keys, int64_t past) {
    return less_equal(iota(device, keys),
                      with_axis(iota(device, queries), 1) + std::clamp(past, -queries, keys));
}

Tensor for_each_head(const Tensor& shared, const Tensor& queries) {
    const Shape& shape = shared.shape();
    require(shape.rank() == 4 && queries.shape().rank() == 4 && shape[1] > 0 &&
                queries.shape()[1] % shape[1] == 0,
            "the queries {} do not go with keys or values of {}", queries.shape(), shape);
    return repeat(shared, 1, queries.shape()[1] / shape[1]);
}

Tensor fitted_mask(const Tensor& mask, int64_t keys) {
    require(mask.shape().rank() <= 4, "the mask {} has more than four axes", mask.shape());
    Shape shape = with_rank(mask.shape(), 4);
    const Tensor values = reshape(additive_mask(mask, DType::f32), shape);
    return std::exchange(shape[3], keys) == keys ? values : broadcast_to(values, shape);
}

Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values,
                 const std::optional<Tensor>& mask, const AttentionOptions& options) {
    const Shape& shape = keys.shape();
    require(shape.rank() == 4, "attention: the keys need four axes, but are {}", shape);
    const double scale =
        options.scale ? *options.scale : 1 / std::sqrt(static_cast<double>(shape[3]));
    if (queries.dtype() != DType::f64 && shape.count() > 0) {
        return fused_attention({queries, keys, values}, mask, scale, options);
    }
    return in_context("attention", [&] {
        Tensor scores = dispatch(MatMul{true}, {queries * scale, for_each_head(keys, queries)});
        scores = options.soft_cap > 0 ? tanh(scores / options.soft_cap) * options.soft_cap : scores;
        scores = mask ? behind_mask(scores, additive_mask(*mask, scores.dtype())) : scores;
        scores = within_reach(scores, options);
        Tensor all = scores;
        if (options.sinks) {
            const Shape column = joined({axes_between(scores.shape(), 0, 3), {1}});
            const Tensor sinks = along(as(*options.sinks, scores.dtype()), 1, 4);
            all = concat({scores, broadcast_to(sinks, column)}, 3);
        }
        return over_seen_values(part(probabilities_of(all), 3, 0, shape[2]),
                                not_equal(scores, -infinity), for_each_head(values, queries));
    });
}

Tensor per_sequence(const Tensor& integers) {
    require(is_integer(integers.dtype()), "lengths and offsets must be integers, not {}",
            integers.dtype());
    return flattened(as(integers, DType::i64));
}

Tensor update_rows(const Tensor& cache, const Tensor& rows, const Tensor& offsets) {
    const Tensor starts = in_context(UpdateRows::name(), [&] {
        require(rows.shape()[1] == cache.shape()[1], "the rows {} do not fit the cache {}",
                rows.shape(), cache.shape());
        return per_sequence(offsets);
    });
    return dispatch(UpdateRows{}, {cache, rows, starts});
}

bool is_rotary_table(const Shape& table, const Shape& x) {
    if (x.rank() != 4 || table.rank() > 4 || x.count() == 0 || table.count() == 0) {
        return false;
    }
    const Shape shape = with_rank(table, 4);
    return (shape[0] == 1 || shape[0] == x[0]) && shape[1] == 1 && shape[2] == x[2];
}

Tensor rotated_heads(const Tensor& x, const Tensor& cosines, const Tensor& sines, int64_t pairs,
                     bool interleaved) {
    const Shape& shape = x.shape();
    const auto table = [&](const Tensor& values) {
        return reshape(widened(values), {-1, shape[2], values.shape()[-1]});
    };
    const Tensor tokens = move_axis(x, 1, 2);
    const Tensor rotated = dispatch(Rotary{shape[1], shape[3], pairs, interleaved},
                                    {flattened_from(tokens, 2), table(cosines), table(sines)});
    return move_axis(reshape(rotated, tokens.shape()), 2, 1);
}

Tensor rotary_embedding(const Tensor& x, const Tensor& cosines, const Tensor& sines,
                        bool interleaved) {
    return in_context("rotary_embedding", [&] {
        const int64_t pairs = cosines.shape()[-1];
        const int64_t depth = x.shape()[-1];
        require(2 * pairs <= depth, "{} pairs do not fit in rows of {}", pairs, depth);
        if (widened(x.dtype()) == DType::f32 && cosines.type() == sines.type() &&
            cosines.dtype() == x.dtype() && is_rotary_table(cosines.shape(), x.shape())) {
            return rotated_heads(x, cosines, sines, pairs, interleaved);
        }
        const auto half = [&](int64_t which) {
            return interleaved ? slice(x, {{-1, which, 2 * pairs, 2}})
                               : part(x, -1, which * pairs, (which + 1) * pairs);
        };
        const Tensor real = half(0);
        const Tensor imaginary = half(1);
        const std::vector halves{real * cosines - imaginary * sines,
                                 real * sines + imaginary * cosines};
        Shape shape = x.shape();
        shape[-1] = 2 * pairs;
        const Tensor turned = reshape(interleaved ? stack(halves, -1) : concat(halves, -1), shape);
        return 2 * pairs == depth ? turned : concat({turned, part(x, -1, 2 * pairs, depth)}, -1);
    });
}

std::vector<Tensor> offsets_along_axes(const Device& device, const HeadsView& view) {
    const auto positions = [&](int axis, int64_t stride) {
        return along(iota(device, view.shape[axis], stride), axis, 4);
    };
    return {positions(0, view.strides.batch), positions(1, view.strides.head),
            positions(2, view.strides.token), positions(3, 1) + view.strides.first};
}

}  // namespace tandem
