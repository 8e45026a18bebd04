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
        std::vector<Tensor> inputs{queries, keys, values};
        if (mask) {
            inputs.push_back(in_context("attention", [&] { return fitted_mask(*mask, shape[2]); }));
        }
        const auto causal =
            options.causal ? std::optional(std::min(options.past, shape[2])) : std::nullopt;
        return dispatch(Attention{static_cast<float>(scale), causal}, inputs);
    }
    return in_context("attention", [&] {
        Tensor scores = dispatch(MatMul{true}, {queries * scale, for_each_head(keys, queries)});
        scores = mask ? behind_mask(scores, additive_mask(*mask, scores.dtype())) : scores;
        if (options.causal) {
            scores = where(causal_mask(scores.device(), scores.shape()[2], shape[2], options.past),
                           scores, -infinity);
        }
        return over_seen_values(probabilities_of(scores), not_equal(scores, -infinity),
                                for_each_head(values, queries));
    });
}

Tensor rotary_embedding(const Tensor& x, const Tensor& cosines, const Tensor& sines,
                        bool interleaved) {
    return in_context("rotary_embedding", [&] {
        const int64_t pairs = cosines.shape()[-1];
        const int64_t depth = x.shape()[-1];
        require(2 * pairs <= depth, "{} pairs do not fit in rows of {}", pairs, depth);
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
