// The parts of attention that the importer and the passes also use.
#pragma once

#include "functions/axes.hpp"

namespace tandem {

/// A mask that can be added to scores. A bool one says which keys are seen.
Tensor additive_mask(const Tensor& mask, DType dtype);

/// Scores with a mask added. Where that is -infinity, so are they, whatever they were.
Tensor behind_mask(const Tensor& scores, const Tensor& mask);

/// Softmax, with zeros for a row that is all -infinity.
Tensor probabilities_of(const Tensor& scores);

/// A mask as the Attention operator takes it.
Tensor fitted_mask(const Tensor& mask, int64_t keys);

/// Which keys each query sees, when a KV cache of `past` keys comes before the first query's.
Tensor causal_mask(const Device& device, int64_t queries, int64_t keys, int64_t past);

/// Keys or values, with each head repeated for the queries' heads that share it.
Tensor for_each_head(const Tensor& shared, const Tensor& queries);

/// Rotates all the heads of x, which is [batch, heads, tokens, head_dim]. The tables are [batch or
/// 1, 1, tokens, columns].
Tensor rotated_heads(const Tensor& x, const Tensor& cosines, const Tensor& sines, int64_t pairs,
                     bool interleaved);

/// Whether a table has that shape, with any columns.
bool is_rotary_table(const Shape& table, const Shape& x);

/// Integers for each sequence of a batch, as an operator takes them.
Tensor per_sequence(const Tensor& integers);

/// Four tensors whose sum has the position of each element of a view.
std::vector<Tensor> offsets_along_axes(const Device& device, const HeadsView& view);

}  // namespace tandem
