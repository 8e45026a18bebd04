// What the image functions share: their words, and the way from any image to an NHWC batch and
// back.
#pragma once

#include "functions/axes.hpp"

namespace tandem::image {

using imaging::Extent;

inline Extent extent_of(Size size) { return {size.height, size.width}; }

/// The position of a word in a list, in any letter case and with or without - and _.
size_t position_of(std::string_view word, const char* what, std::span<const char* const> words);

imaging::Border border_of(std::string_view border, float value);

/// Throws unless the image has 2, 3 or 4 axes, and some pixels.
TensorType batch_type(const TensorType& image);

inline Tensor as_batch(const Tensor& image) {
    return reshape(image, batch_type(image.type()).shape);
}

/// A batch in the form that an image had. It is HW if that was, and it has one channel.
Tensor shaped_like(const Tensor& batch, const Tensor& image);

/// An error leaves out the operator's name, since users know only the function's.
Tensor run_on_batch(ImageOp::Kind kind, const std::vector<Tensor>& inputs);

inline Tensor run_on(const Tensor& image, ImageOp::Kind kind) {
    return shaped_like(run_on_batch(std::move(kind), {as_batch(image)}), image);
}

/// A result of one channel. Unless it is a batch, it is HW.
inline Tensor as_gray(const Tensor& x) {
    return x.shape().rank() == 3 ? reshape(x, axes_between(x.shape(), 0, 2)) : x;
}

}  // namespace tandem::image
