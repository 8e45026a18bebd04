// A decoder's products, in fewer steps.
#include <algorithm>
#include <map>

#include "functions/axes.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

/// A product of floats by a constant matrix, as a Projection that has nothing else.
std::optional<Projection> as_projection(const Node& node, bool has_constant_matrix) {
    if (!has_constant_matrix || widened(node.type.dtype) != DType::f32 ||
        node.type.shape.count() == 0) {
        return std::nullopt;
    }
    if (const auto* blocks = node.as<BlockMatMul>()) {
        return Projection{*blocks};
    }
    const auto* dense = node.as<MatMul>();
    return dense != nullptr ? std::optional(Projection{*dense}) : std::nullopt;
}

bool is_matrix_of(const Node& product, const TensorType& weights) {
    return weights.shape.count() > 0 &&
           (product.as<BlockMatMul>() || (weights.shape.rank() == 2 && is_float(weights.dtype)));
}

/// Products of one input, in the graph's order, each with the node that adds its bias or else
/// itself.
class Siblings {
public:
    Siblings(const Graph& graph, std::vector<std::pair<NodeId, NodeId>> members)
        : graph_(graph), members_(std::move(members)) {}

    /// It is first called for the first product.
    std::optional<Tensor> replace(const Rewriter& rewriter, NodeId id) {
        if (!whole_) {
            whole_ = merged(rewriter);
        }
        int64_t first = 0;
        for (const auto& [product, result] : members_) {
            const int64_t columns = graph_.nodes[product].type.shape[-1];
            if (result == id) {
                return part(*whole_, -1, first, first + columns);
            }
            first += columns;
        }
        return std::nullopt;
    }

private:
    Tensor merged(const Rewriter& rewriter) const {
        const Device& host = rewriter.inputs[1].device();
        const auto constant = [&](NodeId id) { return tensor_of(host, graph_.nodes[id].constant); };
        const auto* dense = rewriter.node.as<MatMul>();
        std::vector inputs{rewriter.inputs[0]};
        for (size_t i = 1; i < rewriter.inputs.size(); ++i) {
            std::vector<Tensor> parts;
            for (const auto& member : members_) {
                parts.push_back(constant(graph_.nodes[member.first].inputs[i]));
            }
            inputs.push_back(concat(parts, dense != nullptr && !dense->transpose_b ? 1 : 0));
        }
        const Tensor product = dispatch(*rewriter.node.op, inputs);

        std::vector<Tensor> biases;
        bool has_bias = false;
        for (const auto& [id, result] : members_) {
            const std::vector<NodeId>& terms = graph_.nodes[result].inputs;
            const TensorType row{product.dtype(), {graph_.nodes[id].type.shape[-1]}};
            biases.push_back(result == id ? Tensor::full(host, row, -0.0)
                                          : flattened(constant(terms[terms[0] == id ? 1 : 0])));
            has_bias = has_bias || result != id;
        }
        return has_bias ? product + concat(biases, 0) : product;
    }

    const Graph& graph_;
    std::vector<std::pair<NodeId, NodeId>> members_;
    std::optional<Tensor> whole_;
};

/// For each node, the one that adds a constant row to it and is its only user, or else itself.
std::vector<NodeId> after_biases(const Graph& graph) {
    const std::vector<int> uses = use_counts(graph);
    std::vector<NodeId> results;
    for (const Node& node : graph.nodes) {
        results.push_back(results.size());
        for (size_t side = 0; node.op == Op(Binary{BinaryKind::add}) && side < 2; ++side) {
            const NodeId sums = node.inputs[side];
            const Node& bias = graph.nodes[node.inputs[1 - side]];
            if (bias.constant && uses[sums] == 1 && graph.nodes[sums].type == node.type &&
                operand_shape_of(bias.type.shape, node.type.shape) == OperandShape::row) {
                results[sums] = results.back();
            }
        }
    }
    return results;
}

bool are_alike(const Graph& graph, const Node& a, const Node& b) {
    const auto dtype = [&](NodeId id) { return graph.nodes[id].type.dtype; };
    return a.op == b.op && std::ranges::equal(a.inputs, b.inputs, {}, dtype, dtype);
}

/// A Projection with its own inputs, and an epilogue whose operands are counted from 0.
struct ProjectionParts {
    Projection op;
    std::vector<Tensor> inputs;
    Epilogue epilogue;
    std::vector<Tensor> operands;

    ProjectionParts(Projection projection, const std::vector<Tensor>& all, const Epilogue& steps)
        : op(projection),
          inputs(all.begin(), all.end() - static_cast<int64_t>(operand_count(steps))),
          epilogue(with_operands_moved(steps, -std::ssize(inputs))),
          operands(all.begin() + std::ssize(inputs), all.end()) {}

    bool starts_with_unary() const {
        return !epilogue.empty() && std::holds_alternative<Unary>(epilogue[0]);
    }
};

void take_in_norm(const Rewriter& rewriter, ProjectionParts& fused) {
    const auto norm = rewriter.produced_by<Norm>(fused.inputs[0]);
    if (norm && !norm->op.centred && norm->inputs.size() == 2) {
        fused.op.norm = norm->op;
        fused.inputs[0] = norm->inputs[0];
        fused.inputs.push_back(norm->inputs[1]);
    }
}

/// The epilogue may start with the product by a sibling's result. Either of the two has the gate.
void take_in_gate(const Rewriter& rewriter, ProjectionParts& fused) {
    const bool is_gate = fused.starts_with_unary();
    const size_t steps = is_gate ? 2 : 1;
    const Combine* step =
        fused.epilogue.size() >= steps ? std::get_if<Combine>(&fused.epilogue[steps - 1]) : nullptr;
    if (step == nullptr || step->kind != BinaryKind::multiply ||
        !rewriter.produced_only_by<Projection>(fused.operands[0])) {
        return;
    }
    const Node& node = *rewriter.tracer.producer(fused.operands[0]);
    const ProjectionParts other(*node.as<Projection>(), rewriter.tracer.inputs_of(node),
                                node.epilogue);
    const auto same_norm = [&] {
        const Tensor& own = fused.inputs.back();
        const Tensor& theirs = other.inputs.back();
        return !fused.op.norm || &Internals::of(own) == &Internals::of(theirs);
    };
    if (other.op != fused.op || !same_value(other.inputs[0], fused.inputs[0]) || !same_norm() ||
        !std::ranges::equal(other.inputs, fused.inputs, {}, &Tensor::type, &Tensor::type) ||
        other.epilogue.size() != 2 - steps || other.starts_with_unary() == is_gate) {
        return;
    }
    const auto count = static_cast<int64_t>(fused.op.weight_inputs());
    fused.op.gate = std::get<Unary>((is_gate ? fused : other).epilogue[0]);
    fused.inputs.insert(fused.inputs.begin() + 1 + (is_gate ? 0 : count), other.inputs.begin() + 1,
                        other.inputs.begin() + 1 + count);
    fused.epilogue = with_operands_moved(
        {fused.epilogue.begin() + static_cast<int64_t>(steps), fused.epilogue.end()}, -1);
    fused.operands.erase(fused.operands.begin());
}

}  // namespace

Rule merge_products(const Graph& graph) {
    const std::vector<NodeId> results = after_biases(graph);
    std::map<NodeId, std::vector<std::pair<NodeId, NodeId>>> by_input;
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        const Node& node = graph.nodes[id];
        const auto is_constant = [&](NodeId input) {
            return graph.nodes[input].constant != nullptr;
        };
        if (as_projection(
                node, node.inputs.size() > 1 &&
                          std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant) &&
                          is_matrix_of(node, graph.nodes[node.inputs[1]].type))) {
            auto& members = by_input[node.inputs[0]];
            if (members.empty() || are_alike(graph, graph.nodes[members[0].first], node)) {
                members.emplace_back(id, results[id]);
            }
        }
    }
    // Two are a gate and what it gates, which have no use for being one.
    std::map<NodeId, std::shared_ptr<Siblings>> groups;
    for (const auto& [input, members] : by_input) {
        const auto group =
            members.size() > 2 ? std::make_shared<Siblings>(graph, members) : nullptr;
        for (const auto& [product, result] : members) {
            groups[product] = groups[result] = group;
        }
    }
    return [groups](const Rewriter& rewriter) {
        const auto found = groups.find(rewriter.id);
        return found != groups.end() && found->second
                   ? found->second->replace(rewriter, found->first)
                   : std::nullopt;
    };
}

std::optional<Tensor> fuse_projection(const Rewriter& rewriter, int64_t most_rows) {
    const Node& node = rewriter.node;
    const std::optional<Projection> op =
        as_projection(node, rewriter.inputs.size() > 1 && !is_traced(rewriter.inputs[1]) &&
                                is_matrix_of(node, rewriter.inputs[1].type()));
    if (!op) {
        return std::nullopt;
    }
    ProjectionParts fused(*op, rewriter.inputs, node.epilogue);
    if (node.type.shape.count() <= most_rows * node.type.shape[-1]) {
        take_in_norm(rewriter, fused);
        take_in_gate(rewriter, fused);
    }
    const Epilogue epilogue = with_operands_moved(fused.epilogue, std::ssize(fused.inputs));
    fused.inputs.insert(fused.inputs.end(), fused.operands.begin(), fused.operands.end());
    return rewriter.tracer.record(fused.op, fused.inputs, epilogue);
}

}  // namespace tandem
