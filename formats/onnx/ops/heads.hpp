// What the attention operators share.
#pragma once

#include "onnx/call.hpp"

namespace tandem::onnx {

/// [batch, tokens, heads * head_dim] as [batch, heads, tokens, head_dim].
inline Tensor as_heads(const Tensor& x, int64_t heads) {
    const Shape& shape = x.shape();
    require(shape.rank() == 3 && heads > 0 && shape[2] % heads == 0,
            "{} cannot be cut into {} heads", shape, heads);
    return move_axis(reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), 2, 1);
}

inline Tensor as_tokens(const Tensor& heads) { return flattened_from(move_axis(heads, 1, 2), 2); }

/// In ONNX Runtime's operators, a scale of 0 means the usual one.
inline std::optional<float> scale_unless_zero(const Call& call) {
    const float scale = call.real("scale", 0);
    return scale != 0 ? std::optional(scale) : std::nullopt;
}

/// Rotates heads by the rows of two tables at i64 positions [batch or 1, tokens].
inline Tensor rotated_at(const Tensor& heads, const Tensor& cosines, const Tensor& sines,
                         const Tensor& positions, bool interleaved) {
    require(cosines.shape().rank() == 2, "a table of rotations must be a matrix, not {}",
            cosines.shape());
    const auto rows = [&](const Tensor& table) {
        return with_axis(as(take(table, positions), heads.dtype()), 1);
    };
    return rotary_embedding(heads, rows(cosines), rows(sines), interleaved);
}

}  // namespace tandem::onnx
