// The graph passes. Each is a rule that is offered every node in turn while the graph is traced
// anew.
#pragma once

#include "graph/tracer.hpp"

namespace tandem {

/// A node, with its inputs as they are in the new graph.
struct Site {
    Tracer& tracer;
    const Node& node;
    std::vector<Tensor> inputs;
    const std::vector<int>& uses;

    const Node* producer(size_t input) const { return tracer.producer(inputs[input]); }

    /// The producer, if nothing but this node needs its result. It may then be absorbed.
    const Node* sole_producer(size_t input) const {
        return uses[node.inputs[input]] == 1 ? producer(input) : nullptr;
    }
};

/// Gives the node's replacement, or nothing to keep it.
using Rule = std::optional<Tensor> (*)(const Site&);

/// Turns spelled-out activations into one operator, and a transposed B into MatMul's flag.
std::optional<Tensor> recognise_patterns(const Site& site);

/// Runs Conv and Pool channels-last, and moves the transposes back past the operators after them.
/// Those between two convolutions meet and cancel.
std::optional<Tensor> choose_layout(const Site& site);

/// Folds a constant scale or shift for each channel, such as batch norm's, into a convolution.
std::optional<Tensor> fold_into_weights(const Site& site);

/// Makes elementwise operators steps of the epilogue of the MatMul or Conv before them.
std::optional<Tensor> fuse_epilogue(const Site& site);

/// All of those, in that order. `host` folds the constants.
Graph optimise(Graph graph, const Device& host);

}  // namespace tandem
