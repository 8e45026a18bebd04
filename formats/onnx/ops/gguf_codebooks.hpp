#pragma once

#include "dispatch.hpp"

namespace tandem::onnx {

enum class GgufCodebook { iq1, iq2_xxs, iq2_xs, iq2_s, iq3_xxs, iq3_s };

/// An f32 matrix, with a row for each index.
Tensor rows_of(const Device& host, GgufCodebook codebook);

}  // namespace tandem::onnx
