#pragma once

#include <array>
#include <optional>

#include "types.hpp"

namespace tandem {

struct AttentionGeometry {
    /// In elements. Those along an axis of extent 1 are 0, and a token's values are contiguous.
    struct Strides {
        int64_t batch = 0;
        int64_t head = 0;
        int64_t token = 0;
        int64_t first = 0;

        bool operator==(const Strides&) const = default;
    };

    int64_t batch;
    int64_t heads;
    int64_t group;  ///< The query heads that share one head of keys and values.
    int64_t queries;
    int64_t keys;
    int64_t head_dim;
    int64_t value_dim;
    Strides query;
    Strides key;
    Strides value;
    Strides output;
    Strides mask;
    int64_t mask_batch;  ///< It divides the batch, along which the mask repeats.
    int masks;           ///< 1 with a mask, and 2 if its kept scores are marked too.
};

/// [batch, heads, tokens, head_dim], somewhere in a tensor of any shape.
struct HeadsView {
    Shape shape;
    AttentionGeometry::Strides strides;

    bool operator==(const HeadsView&) const = default;
};

/// The view of a whole tensor of [batch, heads, tokens, head_dim], or with its middle axes swapped.
HeadsView dense_view(const Shape& stored, bool tokens_first = false);

/// softmax(scale Q K^T + mask) V. The inputs are these, of which only the first three are needed:
/// - Q, K and V, as [batch, heads, tokens, head_dim].
/// - An f32 mask that broadcasts to [batch, heads, queries, keys] and has every key. A shorter
///   batch of masks repeats, as those of an image's windows do.
/// - A bool tensor of the mask's shape. Where that is false, the mask stands in the score's place.
/// - f32 sinks [heads], each the score of one more key whose value is 0.
/// - i64 lengths [batch] or [1]. It is as if the keys past a length were cut off, and the causal
///   limit came forward by as many. Those keys are never read.
struct Attention {
    /// What it does with infinities and NaN.
    enum class Rule {
        /// A key behind the causal limit or a mask of -infinity has no effect, whatever it and its
        /// value hold. A query that sees no key gives zeros.
        hide,
        unfused,      ///< Just what separate operators would do.
        nan_to_zero,  ///< The same, with zeros for any probabilities that are NaN.
    };

    float scale;
    /// If it is set, query i sees only the keys up to i plus this.
    std::optional<int64_t> causal{};
    Rule rule = Rule::hide;
    /// Where Q, K and V are in their inputs, if they are not simply those.
    /// One for each of Q, K and V. They are on the heap, or they would double the size of any node.
    std::vector<std::optional<HeadsView>> views = std::vector<std::optional<HeadsView>>(3);
    /// The output is [batch, tokens, heads, head_dim] instead.
    bool tokens_first = false;
    /// With a causal limit, a query sees only this many keys before it.
    std::optional<int64_t> window{};
    float soft_cap = 0;  ///< If it is above 0, a score is cap tanh(score / cap) before its mask.
    bool has_sinks = false;
    bool has_lengths = false;

    static const char* name() { return "attention"; }
    TensorType infer(TensorTypes inputs) const;
    AttentionGeometry geometry(TensorTypes inputs) const;
    bool operator==(const Attention&) const = default;
};

/// Writes rows into a KV cache. Inputs: the cache [batch, heads, capacity, head_dim], the rows
/// [batch, heads, count, head_dim], and i64 offsets [batch] or [1]. Rows that would not fit are
/// reported through `Arguments::fault`, and are not written.
struct UpdateRows {
    std::optional<HeadsView> view{};  ///< Where the rows are in their input, if they are not it.
    int64_t first_head = 0;           ///< The rows may be for only some of the heads, from this on.

    static const char* name() { return "update_rows"; }
    TensorType infer(TensorTypes inputs) const;
    HeadsView rows(TensorTypes inputs) const { return view ? *view : dense_view(inputs[1].shape); }
    bool operator==(const UpdateRows&) const = default;
};

/// Rotary position embedding (RoPE). Inputs: x [batch, tokens, any heads * head_dim], and f32
/// cosines and sines [batch or 1, tokens, columns], with a column for each pair or for each value.
struct Rotary {
    int64_t heads;  ///< Those after these pass through.
    int64_t head_dim;
    int64_t pairs;     ///< At the start of each head.
    bool interleaved;  ///< A pair is two neighbours, and not one value from each half.

    static const char* name() { return "rotary"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Rotary&) const = default;
};

}  // namespace tandem
