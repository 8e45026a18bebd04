// Weights that are quantised in blocks, as plain tensors.
#pragma once

#include "functions/axes.hpp"

namespace tandem {

/// Bytes [..., n] as their fields [..., n * 8 / bits], from the lowest bits.
Tensor unpacked_fields(const Tensor& bytes, int bits);

/// The reverse. The fields are u8, and fill whole bytes.
Tensor packed_fields(const Tensor& fields, int bits);

/// The f32 weights [..., blocks * block_size], from codes, scales and perhaps zero points that have
/// any axes before their blocks.
Tensor dequantized_blocks(const BlockMatMul& op, std::span<const Tensor> weights);

}  // namespace tandem
