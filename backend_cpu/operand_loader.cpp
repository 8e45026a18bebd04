#include "operand_loader.hpp"

#include "hosted_kernel.hpp"
#include "step_group.hpp"

namespace tandem::cpu {
namespace {

bool is_pointwise_product(const Graph& graph, const Node& node) {
    const auto* conv = node.as<Conv>();
    if (conv == nullptr || conv->options.layout != Layout::channels_last ||
        conv->options.groups != 1 || graph.nodes[node.inputs[0]].type.dtype != DType::f32) {
        return false;
    }
    const SlidingWindow geometry = conv->geometry(graph.input_types(node));
    return is_pointwise(geometry) && geometry.input_channels > 1 && node.type.shape.count() > 0;
}

/// Whether its rows are worth a call each, and are many.
bool has_wide_rows(const TensorType& type) {
    return type.dtype == DType::f32 && type.shape.rank() > 1 && type.shape[-1] >= 16 &&
           type.shape.count() >= 16 * type.shape[-1];
}

/// A tree of steps, each of which but the last only the next reads. One of its leaves may be a
/// concatenation.
class OperandTree {
public:
    OperandTree(const Graph& graph, const std::vector<int>& uses, NodeId root)
        : graph_(graph), uses_(uses), type_(graph.nodes[root].type) {
        join(root);
        std::ranges::sort(members);
    }

    std::vector<NodeId> members;
    bool has_concat = false;

private:
    void join(NodeId id) {
        constexpr size_t most_members = 6;
        const Node& node = graph_.nodes[id];
        if (node.type != type_ || (uses_[id] != 1 && !members.empty()) ||
            members.size() == most_members) {
            return;
        }
        if (const auto* concat = node.as<Concat>()) {
            if (concat->axis + 1 == type_.shape.rank() && !std::exchange(has_concat, true)) {
                members.push_back(id);
            }
        } else if (is_chained(graph_, node)) {
            members.push_back(id);
            for (const NodeId input : node.inputs) {
                join(input);
            }
        }
    }

    const Graph& graph_;
    const std::vector<int>& uses_;
    TensorType type_;
};

}  // namespace

void fuse_operands(Graph& graph, int threads) {
    // Blocks of other columns would run the steps again, so the threads must share out the rows.
    constexpr int64_t most_columns = 512;
    constexpr int64_t least_rows = 48;
    if (std::ranges::none_of(graph.nodes, &Node::as<Conv>)) {
        return;
    }
    const std::vector<int> uses = use_counts(graph);
    const std::vector<NodeId> owners = owners_of(graph);
    for (NodeId host = graph.input_count; host < graph.nodes.size(); ++host) {
        const Node& node = graph.nodes[host];
        if (!is_pointwise_product(graph, node) || node.type.shape[-1] > most_columns ||
            node.type.shape.count() < least_rows * threads * node.type.shape[-1]) {
            continue;
        }
        std::vector<NodeId> members = OperandTree(graph, uses, node.inputs[0]).members;
        if (!members.empty() && uses[node.inputs[0]] == 1) {
            members.push_back(host);
            StepGroup(graph, owners, members, {host}, {{host}}).replace_in(graph, {});
        }
    }
    for (NodeId root = graph.nodes.size(); root-- > graph.input_count;) {
        if (has_wide_rows(graph.nodes[root].type)) {
            const OperandTree tree(graph, uses, root);
            if (tree.has_concat && tree.members.size() > 1) {
                StepGroup(graph, owners, tree.members, {root}, std::vector<NodeId>())
                    .replace_in(graph, {});
            }
        }
    }
}

KernelPtr prepare_loading(const Context& context, const Request& request) {
    const auto& fused = std::get<Fused>(request.op);
    const Graph& steps = *fused.steps;
    const Node& last = steps.nodes.back();
    const bool is_hosted =
        fused.hosts == std::vector{steps.nodes.size() - 1} && is_pointwise_product(steps, last);
    const NodeId root = is_hosted ? last.inputs[0] : steps.nodes.size() - 1;
    const std::vector<int> uses = use_counts(steps);
    const OperandTree tree(steps, uses, root);
    if (uses[root] != 1 || !is_one_tree_of(steps, tree.members.size() + (is_hosted ? 1 : 0))) {
        return nullptr;
    }
    if (is_hosted) {
        return prepare_hosted(context.backend, request);
    }
    if (!tree.has_concat || !has_wide_rows(last.type)) {
        return nullptr;
    }
    const int64_t columns = last.type.shape[-1];
    const Window rows = Window::flat(last.type.shape.count() / columns);
    const OperandLoader loader(context.isa, steps, root);
    return kernel_of("chain", [=](Arguments arguments) {
        arguments.fused = &arguments;
        context.threads.split(rows, 2 * columns, [&](const Window& piece) {
            loader.load(arguments, {piece[0].start, piece[0].extent(), 0, columns},
                        address<KGroup>(arguments.output) + piece[0].start * columns);
        });
    });
}

std::optional<OperandLoader> OperandLoader::of(const IsaTable& isa, const Request& request) {
    const Graph* steps = request.fused_steps;
    return steps != nullptr && is_pointwise_product(*steps, steps->nodes[request.host])
               ? std::optional(OperandLoader(isa, *steps, steps->nodes.back().inputs[0]))
               : std::nullopt;
}

OperandLoader::OperandLoader(const IsaTable& isa, const Graph& steps, NodeId result)
    : isa_(isa), chain_(isa, steps.nodes[result].type.shape[-1]) {
    const std::vector<NodeId> owners = owners_of(steps);
    const auto concat = std::ranges::find_if(steps.nodes, &Node::as<Concat>);
    int64_t first = 0;
    for (size_t i = 0; concat != steps.nodes.end() && i < concat->inputs.size(); ++i) {
        const NodeId part = concat->inputs[i];
        parts_.push_back({owners[part], first, steps.nodes[part].type.shape[-1]});
        first += parts_.back().channels;
    }
    const MapChain::Value joined = MapChain::given(DType::f32);
    chain_.apply(steps, result, concat - steps.nodes.begin(), &joined);
}

void OperandLoader::load(const Arguments& arguments, const OutputBlock& block,
                         KGroup* target) const {
    // A strip stays in the L1 cache from its copy to the chain.
    const int64_t height = std::max<int64_t>(4096 / block.columns, 1);
    for (int64_t row = 0; row < block.rows; row += height) {
        const OutputBlock strip{block.row + row, std::min(height, block.rows - row), block.column,
                                block.columns};
        KGroup* const own = target + row * block.columns;
        for (const Part& part : parts_) {
            const int64_t first = std::max(part.first, block.column);
            const int64_t end = std::min(part.first + part.channels, block.column + block.columns);
            if (first < end) {
                const KGroup* source = address<KGroup>(arguments.fused->inputs[part.input]);
                isa_.copy({source + strip.row * part.channels + first - part.first, part.channels,
                           own + first - block.column, block.columns, strip.rows, end - first});
            }
        }
        if (!chain_.empty()) {
            chain_.run(arguments, strip, {own, block.columns}, {own, block.columns});
        }
    }
}

}  // namespace tandem::cpu
