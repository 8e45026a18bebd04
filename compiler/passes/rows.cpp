// A classifier on a transformer reads one token of the last layer. The steps before it that take
// each row alone then need no other rows.
#include <algorithm>
#include <map>

#include "functions/axes.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

/// Part of the middle axis of a tensor that is seen as [outer, length, inner].
struct Selection {
    int64_t length;
    int64_t inner;
    int64_t start;
    int64_t step;
    int64_t count;

    bool operator==(const Selection&) const = default;
};

/// What a slice takes, if that is at most half of the rows, along one axis.
std::optional<Selection> selection_of(const Slice& op, const Shape& input) {
    std::optional<Selection> found;
    for (int axis = 0; axis < input.rank(); ++axis) {
        if (op.shape[axis] == input[axis] && op.steps[axis] == 1) {
            continue;
        }
        if (found || axis + 1 == input.rank() || 2 * op.shape[axis] > input[axis]) {
            return std::nullopt;
        }
        found = {input[axis], axes_from(input, axis + 1).count(), op.starts[axis], op.steps[axis],
                 op.shape[axis]};
    }
    return op.shape.count() > 0 ? found : std::nullopt;
}

/// Whether each row of a node's result comes from the same row of an input. Otherwise all rows
/// share that input.
bool has_own_rows(const Graph& graph, const Node& node, size_t input) {
    return traits_of(*node.op).is_elementwise
               ? graph.nodes[node.inputs[input]].type.shape.count() == node.type.shape.count()
               : input == 0;
}

/// What a node needs of its inputs with rows of their own, to make a selection of its result.
std::optional<Selection> needed_for(const Graph& graph, const Node& node, Selection wanted) {
    if (node.as<Reshape>() != nullptr) {
        return wanted;
    }
    const Shape& shape = node.type.shape;
    if (wanted.inner % shape[-1] != 0) {
        return std::nullopt;
    }
    const std::vector<TensorType> inputs = graph.input_types(node);
    if (node.as<MatMul>() != nullptr && inputs[1].shape.rank() == 2 &&
        inputs[0].shape.count() > 0) {
        wanted.inner = wanted.inner / shape[-1] * inputs[0].shape[-1];
        return wanted;
    }
    const auto is_simple = [&](const TensorType& input) {
        return operand_shape_of(input.shape, shape).has_value();
    };
    const bool is_row_wise = node.as<Norm>() != nullptr || (traits_of(*node.op).is_elementwise &&
                                                            std::ranges::all_of(inputs, is_simple));
    return is_row_wise ? std::optional(wanted) : std::nullopt;
}

/// What all the readers of a node want of it.
struct Demand {
    std::optional<Selection> selection{};
    bool is_whole = false;

    void add(const std::optional<Selection>& more) {
        is_whole = is_whole || !more || (selection && selection != more);
        selection = is_whole ? std::nullopt : more;
    }
};

/// For each node, what it needs of its inputs if it need not make all its rows.
std::vector<std::optional<Selection>> needs_of(const Graph& graph) {
    std::vector<Demand> demands(graph.nodes.size());
    std::vector<std::optional<Selection>> needs(graph.nodes.size());
    for (const NodeId output : graph.outputs) {
        demands[output].add(std::nullopt);
    }
    for (NodeId id = graph.nodes.size(); id-- > graph.input_count;) {
        const Node& node = graph.nodes[id];
        if (const auto* slice = node.as<Slice>()) {
            needs[id] = selection_of(*slice, graph.nodes[node.inputs[0]].type.shape);
        } else if (node.op && demands[id].selection) {
            needs[id] = needed_for(graph, node, *demands[id].selection);
        }
        for (size_t i = 0; i < node.inputs.size(); ++i) {
            const bool is_part = needs[id] && has_own_rows(graph, node, i);
            demands[node.inputs[i]].add(is_part ? needs[id] : std::nullopt);
        }
    }
    return needs;
}

Tensor selected(const Tensor& whole, const Selection& part) {
    const Tensor rows = reshape(whole, {-1, part.length, part.inner});
    return dispatch(
        Slice{{0, part.start, 0}, {1, part.step, 1}, {rows.shape()[0], part.count, part.inner}},
        {rows});
}

/// A node that is to make fewer rows.
struct ShortNode {
    enum class Input { shared, whole, selected };

    Selection needed;
    std::vector<Input> inputs{};
    int64_t columns = 0;  ///< Of the inputs that have rows of their own.

    Tensor replace(const Rewriter& rewriter) const {
        const Node& node = rewriter.node;
        if (node.as<Slice>() != nullptr) {
            return reshape(rewriter.inputs[0], node.type.shape);
        }
        if (node.as<Reshape>() != nullptr) {
            return rewriter.inputs[0];
        }
        const bool is_elementwise = traits_of(*node.op).is_elementwise;
        std::vector<Tensor> values = rewriter.inputs;
        for (size_t i = 0; i < values.size(); ++i) {
            if (inputs[i] != Input::shared) {
                values[i] = inputs[i] == Input::whole ? selected(values[i], needed) : values[i];
                values[i] = reshape(values[i], {-1, columns});
            } else if (is_elementwise) {
                values[i] = flattened(values[i]);
            }
        }
        return dispatch(*node.op, values);
    }
};

}  // namespace

bool takes_few_rows(const Slice& op, const Shape& input) {
    return selection_of(op, input).has_value();
}

Rule skip_unused_rows(const Graph& graph) {
    using Input = ShortNode::Input;
    const std::vector<std::optional<Selection>> needs = needs_of(graph);
    // Only a product is worth a copy of its rows. What follows one gains at no cost.
    std::map<NodeId, ShortNode> shortened;
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        if (!needs[id]) {
            continue;
        }
        const Node& node = graph.nodes[id];
        const bool multiplies = node.as<MatMul>() != nullptr;
        ShortNode own{*needs[id]};
        for (size_t i = 0; i < node.inputs.size(); ++i) {
            const NodeId input = node.inputs[i];
            const bool is_short =
                shortened.contains(input) && graph.nodes[input].as<Slice>() == nullptr;
            own.inputs.push_back(!has_own_rows(graph, node, i) ? Input::shared
                                 : is_short                    ? Input::selected
                                                               : Input::whole);
        }
        if (multiplies || std::ranges::count(own.inputs, Input::selected) > 0) {
            const Shape& shape = (multiplies ? graph.nodes[node.inputs[0]] : node).type.shape;
            own.columns = shape[-1];
            shortened.emplace(id, std::move(own));
        }
    }
    return [shortened](const Rewriter& rewriter) {
        const auto found = shortened.find(rewriter.id);
        return found != shortened.end() ? std::optional(found->second.replace(rewriter))
                                        : std::nullopt;
    };
}

}  // namespace tandem
