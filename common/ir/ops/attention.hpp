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
};

/// [batch, heads, tokens, head_dim], somewhere in a tensor of any shape.
struct HeadsView {
    Shape shape;
    AttentionGeometry::Strides strides;

    bool operator==(const HeadsView&) const = default;
};

/// softmax(scale Q K^T + mask) V. Inputs: Q, K and V as [batch, heads, tokens, head_dim], and
/// perhaps an f32 mask that broadcasts to [batch, heads, queries, keys] and has every key. A bool
/// tensor of the mask's shape may follow. Where that is false, the mask stands in the score's
/// place.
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
    std::array<std::optional<HeadsView>, 3> views{};
    /// The output is [batch, tokens, heads, head_dim] instead.
    bool tokens_first = false;

    static const char* name() { return "attention"; }
    TensorType infer(TensorTypes inputs) const;
    AttentionGeometry geometry(TensorTypes inputs) const;
    bool operator==(const Attention&) const = default;
};

}  // namespace tandem
