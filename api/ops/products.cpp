// Matrix products, and attention.
#include "ops/products.hpp"

#include <algorithm>
#include <cmath>

namespace tandem {
namespace {

/// Gives `product` matrices, and takes the axes that were added to vectors out of its result.
template <class Product>
Tensor with_vectors(const Tensor& a, const Tensor& b, Product product) {
    const bool row = a.shape().rank() == 1;
    const bool column = b.shape().rank() == 1;
    Tensor result = product(row ? with_axis(a, 0) : a, column ? with_axis(b, 1) : b);
    if (!row && !column) {
        return result;
    }
    AxisSet added;
    added[result.shape().rank() - 2] = row;
    added[result.shape().rank() - 1] = column;
    return reshape(result, without_axes(result.shape(), added));
}

/// Narrow integers wrap just as the low bits of wide ones do.
Tensor product_of(const MatMul& op, const Tensor& a, const Tensor& b) {
    if (is_integer(a.dtype()) && size_of(a.dtype()) < 4 && a.dtype() == b.dtype()) {
        return cast(dispatch(op, {cast(a, DType::i32), cast(b, DType::i32)}), a.dtype());
    }
    return dispatch(op, {a, b});
}

Tensor times(const Tensor& x, float factor) {
    if (factor == 1) {
        return x;
    }
    return is_float(x.dtype()) ? x * factor : cast(cast(x, DType::f64) * factor, x.dtype());
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
    return with_vectors(
        a, b, [](const Tensor& left, const Tensor& right) { return product_of({}, left, right); });
}

Tensor gemm(const Tensor& a, const Tensor& b, const std::optional<Tensor>& c,
            const GemmOptions& options) {
    return in_context("gemm", [&] {
        require(a.shape().rank() == 2 && b.shape().rank() == 2,
                "A and B must be matrices, not {} and {}", a.shape(), b.shape());
        Tensor y =
            times(product_of({options.transpose_b}, options.transpose_a ? transpose(a) : a, b),
                  options.alpha);
        if (c && options.beta != 0) {
            require(broadcast(c->shape(), y.shape()) == y.shape(),
                    "C, {}, does not broadcast to {}", c->shape(), y.shape());
            y = y + times(*c, options.beta);
        }
        return y;
    });
}

std::optional<Tensor> zero_point(const Tensor& values, const std::optional<Tensor>& zero) {
    require(is_8_bit_integer(values.dtype()), "takes i8 or u8, not {}", values.dtype());
    if (!zero) {
        return std::nullopt;
    }
    require(zero->dtype() == values.dtype(), "{} values cannot have a zero point of {}",
            values.dtype(), zero->dtype());
    if (!is_traced(*zero) && std::ranges::all_of(integers_of(*zero), std::logical_not())) {
        return std::nullopt;
    }
    return cast(zero->shape().count() == 1 ? reshape(*zero, {}) : *zero, DType::i32);
}

Tensor matmul_integer(const Tensor& a, const Tensor& b, const std::optional<Tensor>& a_zero,
                      const std::optional<Tensor>& b_zero) {
    const auto product = [&](const Tensor& left, const Tensor& right) {
        const std::optional<Tensor> za = zero_point(left, a_zero);
        const std::optional<Tensor> zb = zero_point(right, b_zero);
        const bool one_zero = za && za->shape().rank() == 0;
        const Tensor in_kernel = one_zero ? *za : scalar_tensor(left.device(), DType::i32, 0);

        // The kernel takes one zero point, for A. Multiplying out gives the terms for any others.
        Tensor sums = dispatch(MatMul{}, {left, right, in_kernel});
        const Shape shape = sums.shape();
        if (zb) {
            const Tensor ones = Tensor::full(left.device(), {DType::u8, {left.shape()[-1], 1}}, 1);
            sums = sums - dispatch(MatMul{}, {left, ones, in_kernel}) * *zb;
        }
        if (za && !one_zero) {
            const Tensor wide = zb ? cast(right, DType::i32) - *zb : cast(right, DType::i32);
            sums =
                sums - (za->shape().rank() == 1 ? with_axis(*za, 1) : *za) * sum(wide, {-2}, true);
        }
        require(sums.shape() == shape, "the zero points do not fit the product, {}", shape);
        return sums;
    };
    return in_context("matmul_integer", [&] { return with_vectors(a, b, product); });
}

Tensor additive_mask(const Tensor& mask, DType dtype) {
    return mask.dtype() == DType::boolean
               ? where(mask, scalar_tensor(mask.device(), dtype, 0), -infinity)
               : as(mask, dtype);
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
        scores = mask ? scores + additive_mask(*mask, scores.dtype()) : scores;
        if (options.causal) {
            scores = where(causal_mask(scores.device(), scores.shape()[2], shape[2], options.past),
                           scores, -infinity);
        }
        return matmul(softmax(scores), for_each_head(values, queries));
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

std::vector<Tensor> places_along_axes(const Device& device, const HeadsView& view) {
    const auto places = [&](int axis, int64_t stride) {
        return along(iota(device, view.shape[axis], stride), axis, 4);
    };
    return {places(0, view.strides.batch), places(1, view.strides.head),
            places(2, view.strides.token), places(3, 1) + view.strides.first};
}

}  // namespace tandem
