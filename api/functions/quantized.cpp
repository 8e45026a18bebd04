#include "functions/quantized.hpp"

#include <algorithm>

#include "functions/products.hpp"
#include "functions/windows.hpp"

namespace tandem {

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

Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero) {
    return dispatch(Quantize{zero.dtype()},
                    {as(x, DType::f32), as(scale, DType::f32), as(zero, DType::f32)});
}

Tensor dequantize(const Tensor& x, const Tensor& scale, const std::optional<Tensor>& zero) {
    require(is_float(scale.dtype()), "dequantize: the scale must be a float, not {}",
            scale.dtype());
    const Tensor shift = zero ? as(*zero, DType::f32) : scalar_tensor(x.device(), DType::f32, 0);
    return as(dispatch(Dequantize{}, {x, as(scale, DType::f32), shift}), scale.dtype());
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

Tensor conv_integer(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& x_zero,
                    const std::optional<Tensor>& weights_zero, const ConvOptions& options) {
    return in_context("conv_integer", [&] {
        const Shape& filter = weights.shape();
        const Tensor zx = zero_point(x, x_zero).value_or(scalar_tensor(x.device(), DType::i32, 0));
        const std::optional<Tensor> zw = zero_point(weights, weights_zero);
        require(zx.shape().rank() == 0, "the input takes one zero point, not {}", zx.shape());
        require(!zw || zw->shape().rank() == 0 || zw->shape() == Shape{filter[0]},
                "the weights take one zero point, or one for each output");

        // Floats hold these sums exactly, and the depthwise kernels are for floats.
        const int64_t terms = axes_from(filter, 1).count();
        const bool fits_f32 = terms * 255 * 255 < 1 << 24;
        if (!has_kernel(x) || terms == 0 || (filter[1] == 1 && fits_f32)) {
            const auto centred = [&](const Tensor& values, const Tensor& zero) {
                const Tensor real =
                    dispatch(Dequantize{}, {values, scalar_tensor(values.device(), DType::f32, 1),
                                            cast(zero, DType::f32)});
                return as(real, fits_f32 ? DType::f32 : DType::f64);
            };
            const Tensor shift = along(zw.value_or(scalar_tensor(weights.device(), DType::i32, 0)),
                                       0, filter.rank());
            return cast(conv(centred(x, zx), centred(weights, shift), {}, options), DType::i32);
        }

        Tensor sums = dispatch(Conv{options}, {x, weights, zx});
        if (!zw) {
            return sums;
        }
        // Multiplying out leaves each window's total, times the weights' zero point.
        const int rank = filter.rank();
        const int channels = options.layout == Layout::channels_first ? 1 : rank - 1;
        const Tensor ones = Tensor::full(
            weights.device(), {DType::u8, joined({{options.groups}, axes_from(filter, 1)})}, 1);
        const Tensor totals = dispatch(Conv{options}, {x, ones, zx});
        return sums -
               repeat(totals, channels, options.groups == 1 ? 1 : filter[0] / options.groups) *
                   along(*zw, channels, rank);
    });
}

}  // namespace tandem
