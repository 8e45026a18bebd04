#include "passes/rewriting.hpp"

#include <algorithm>

namespace tandem {

Rewriting::Rewriting(Graph graph, const Device& host)
    : host_(host), tracer_(Tracer::start(host, {}, Tracer::Constants::shared)) {
    NodeTable& table = tracer_->nodes_;
    tracer_->input_count_ = graph.input_count;
    std::vector<NodeId> ids;
    for (Node& node : graph.nodes) {
        for (NodeId& input : node.inputs) {
            input = ids[input];
        }
        ids.push_back(node.constant ? tracer_->node_for(tensor_of(host, node.constant))
                                    : table.place(table.make(std::move(node))));
    }
    outputs_ = values_at(ids, graph.outputs);
}

void Rewriting::pass(std::initializer_list<Rule> rules) {
    NodeTable& table = tracer_->nodes_;
    const std::vector<int> old_uses = table.use_counts(outputs_);
    const std::vector<NodeTable::Entry*> old = table.unplace();
    std::vector<int> uses;
    std::vector<Tensor> values(old.size());
    std::vector<Tensor> inputs;
    // A constant gets its place when it is first used.
    const auto new_id = [&](NodeId id) {
        return old[id]->node.constant ? table.place(*old[id]) : tracer_->node_for(values[id]);
    };

    for (NodeId id = 0; id < old.size(); ++id) {
        Node& node = old[id]->node;
        if (!node.op) {
            values[id] =
                node.constant ? old[id]->values : tracer_->tensor_for(table.place(*old[id]));
            continue;
        }
        if (old_uses[id] == 0) {
            continue;
        }
        tracer_->set_name(node.name);
        tracer_->set_origin(node.origin);
        inputs.clear();
        for (const NodeId input : node.inputs) {
            inputs.push_back(values[input]);
        }
        const Rewriter rewriter{*tracer_, node, id, inputs, uses};
        std::optional<Tensor> replacement;
        for (const Rule* rule = rules.begin(); !replacement && rule != rules.end(); ++rule) {
            replacement = (*rule)(rewriter);
        }
        if (!replacement) {
            std::ranges::transform(node.inputs, node.inputs.begin(), new_id);
            replacement = tracer_->tensor_for(table.place_operator(*old[id]));
        }
        values[id] = std::move(*replacement);
        if (is_traced(values[id])) {
            // A node that turned into one of its inputs has taken over one of that input's uses.
            const bool is_input = std::ranges::any_of(
                inputs, [&](const Tensor& x) { return same_value(x, values[id]); });
            uses.resize(table.size());
            uses[Internals::of(values[id]).node] += old_uses[id] - (is_input ? 1 : 0);
        }
    }
    std::ranges::transform(outputs_, outputs_.begin(), new_id);
    values_ = std::move(values);
}

void Rewriting::pass_with(Rule (*rule_for)(const Graph&)) {
    const Graph whole = std::move(*this).finish();
    *this = Rewriting(whole, host_);
    pass({rule_for(whole)});
}

bool Rewriting::has_node(const std::function<bool(const Node&)>& test) const {
    for (NodeId id = 0; id < tracer_->nodes_.size(); ++id) {
        if (test(tracer_->nodes_[id].node)) {
            return true;
        }
    }
    return false;
}

Graph Rewriting::finish() && { return tracer_->nodes_.take_graph(outputs_); }

}  // namespace tandem
