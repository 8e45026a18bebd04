// What a pass sees of a graph while that is traced anew, and its means to match patterns.
#pragma once

#include <cmath>

#include "tracer.hpp"

namespace tandem {

/// A matched operator in the new graph, with its inputs.
template <class Specific>
struct Match {
    Specific op;
    std::vector<Tensor> inputs;
};

/// A node of the old graph, with its inputs as they are in the new one.
struct Rewriter {
    Tracer& tracer;
    const Node& node;
    NodeId id;  ///< In the old graph.
    const std::vector<Tensor>& inputs;
    const std::vector<int>& uses;  ///< By node of the new graph.

    /// The node as it is.
    Tensor unchanged() const { return tracer.record(*node.op, inputs, node.epilogue); }

    /// How often the old graph reads a value, or gives it as an output.
    int uses_of(const Tensor& value) const;

    /// The operator that gives a value, if it is of that kind.
    template <class Specific>
    std::optional<Match<Specific>> produced_by(const Tensor& value) const {
        const Node* producer = tracer.producer(value);
        const Specific* op = producer != nullptr ? producer->as<Specific>() : nullptr;
        return op != nullptr ? std::optional(Match<Specific>{*op, tracer.inputs_of(*producer)})
                             : std::nullopt;
    }

    /// The same, if nothing else needs the value. Its operator may then be absorbed.
    template <class Specific>
    std::optional<Match<Specific>> produced_only_by(const Tensor& value) const {
        return uses_of(value) <= 1 ? produced_by<Specific>(value) : std::nullopt;
    }

    /// The input of a value that is f(input).
    std::optional<Tensor> argument_of(const Tensor& value, UnaryKind kind) const;

    /// The two inputs of a value, both ways round if their order does not matter. Otherwise none.
    std::vector<std::array<Tensor, 2>> operands_of(const Tensor& value, BinaryKind kind) const;

    /// A constant times some tensors.
    struct Product {
        double coefficient = 1;
        std::vector<Tensor> factors;
    };

    /// Takes multiplications, and divisions by a constant, apart. It leaves `whole` in one piece.
    Product product_of(const Tensor& value, const std::optional<Tensor>& whole = {}) const;
};

/// Gives the node's replacement, or nothing to keep it.
using Rule = std::function<std::optional<Tensor>(const Rewriter&)>;

/// Whether two tensors are the same node's value.
bool same_value(const Tensor& a, const Tensor& b);

/// Whether a factor may be applied earlier or later than the model does. Zero would hide an
/// overflow, and an extreme one would make one.
inline bool is_moderate(double factor) {
    return std::abs(factor) >= 0x1p-32 && std::abs(factor) <= 0x1p16;
}

/// The value of a constant that is one float.
std::optional<double> number_in(const Tensor& value);

}  // namespace tandem
