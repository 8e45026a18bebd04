#pragma once

#include "passes/rewriter.hpp"

namespace tandem {

/// A graph that goes through passes. A node that no rule replaces stays where it is in memory.
class Rewriting {
public:
    Rewriting(Graph graph, const Device& host);

    /// Offers each node to the rules in turn, and takes the first replacement that one gives.
    void pass(std::initializer_list<Rule> rules);

    /// The same with a rule that is made for the graph as it now is.
    void pass_with(Rule (*rule_for)(const Graph&));

    bool has_node(const std::function<bool(const Node&)>& test) const;
    const Node& node(NodeId id) const { return tracer_->nodes_[id].node; }

    Graph finish() &&;

private:
    Device host_;
    std::shared_ptr<Tracer> tracer_;
    std::vector<NodeId> outputs_;
    std::vector<Tensor> values_;  ///< Those of the last pass, whose handles the next uses again.
};

}  // namespace tandem
