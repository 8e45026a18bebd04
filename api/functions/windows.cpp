#include "functions/windows.hpp"

namespace tandem {

Windows::Windows(const Device& device, const Shape& extents, const PoolOptions& options) {
    positions = Tensor::full(device, {DType::i64, {1, 1}}, 0);
    Tensor inside = Tensor::full(device, {DType::boolean, {1, 1}}, true);
    Tensor counted = inside;
    for (const SlidingAxis& axis : sliding_axes(extents, options)) {
        const Tensor on_axis = along(iota(device, axis.output, axis.stride), 1, 4) +
                               along(iota(device, axis.kernel, axis.dilation), 3, 4) -
                               axis.pad_start;
        const Shape before{positions.shape()[0], 1, positions.shape()[1], 1};
        const Shape after{before[0] * axis.output, Shape{before[2], axis.kernel}.count()};
        const Tensor in_image = greater_equal(on_axis, 0) & less(on_axis, axis.input);
        positions = reshape(reshape(positions, before) * axis.input + on_axis, after);
        inside = reshape(reshape(inside, before) & in_image, after);
        counted =
            reshape(reshape(counted, before) & less(on_axis, axis.input + axis.pad_end), after);
        outputs.push_back(axis.output);
    }
    positions = where(inside, positions, extents.count());
    cells = sum(cast(options.count_include_pad ? counted : inside, DType::i64), {1});
}

Tensor Windows::cells_of(const Tensor& images, Scalar padding) const {
    const Shape& shape = images.shape();
    const Tensor flat = reshape(images, {shape[0], shape[1], axes_from(shape, 2).count()});
    return pick(pad_axis(flat, 2, 0, 1, padding), positions, 2);
}

Tensor Windows::as_images(const Tensor& results) const {
    return reshape(results, joined({axes_between(results.shape(), 0, 2), outputs}));
}

Tensor grouped_product(const Tensor& weights, const Tensor& patches, int64_t groups) {
    const Shape& shape = patches.shape();
    const int64_t outputs = weights.shape()[0];
    require(groups > 0 && outputs % groups == 0 &&
                Shape{weights.shape()[1], groups}.count() == shape[1],
            "weights of shape {} with groups = {} do not fit {} channels", weights.shape(), groups,
            shape[1]);
    const int64_t k = shape[1] / groups * shape[2];
    const Tensor product = matmul(reshape(weights, {groups, outputs / groups, k}),
                                  reshape(patches, {shape[0], groups, k, shape[3]}));
    return reshape(product, {shape[0], outputs, shape[3]});
}

Tensor with_bias(const Tensor& images, const std::optional<Tensor>& bias) {
    if (!bias) {
        return images;
    }
    require(bias->shape() == Shape{images.shape()[1]}, "the bias must have the shape [{}], not {}",
            images.shape()[1], bias->shape());
    return images + along(*bias, 1, images.shape().rank());
}

}  // namespace tandem
