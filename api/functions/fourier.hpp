#pragma once

#include "functions/axes.hpp"

namespace tandem {

/// A real tensor with imaginary parts of 0.
inline Tensor as_complex(const Tensor& x) { return pad_axis(with_axis(x, -1), -1, 0, 1); }

/// In place of an axis, [frames, length] of it, which start `hop` apart.
Tensor frames_of(const Tensor& x, int axis, int64_t length, int64_t hop);

/// The `rfft` of real frames [..., length] times a window.
Tensor windowed_rfft(const Tensor& frames, const Tensor& window);

}  // namespace tandem
