#include "conversions.hpp"

#include <algorithm>
#include <cstring>

#include "hosted_kernel.hpp"
#include "map_chain.hpp"
#include "step_group.hpp"

namespace tandem::cpu {
namespace {

constexpr size_t most_steps = 10;

bool converts(const Node& node) {
    return node.as<Quantize>() != nullptr || node.as<Dequantize>() != nullptr ||
           node.as<Cast>() != nullptr;
}

/// A depthwise convolution or a pooling of floats, which can have steps before it too.
bool is_stencil(const Graph& graph, const Node& node) {
    if (!node.op || widened(node.type.dtype) != DType::f32 || node.type.shape.count() == 0 ||
        !is_float(graph.nodes[node.inputs[0]].type.dtype)) {
        return false;
    }
    const auto* pool = node.as<Pool>();
    const auto* conv = node.as<Conv>();
    return pool != nullptr ? pool->options.layout == Layout::channels_last
                           : conv != nullptr && conv->options.layout == Layout::channels_last &&
                                 is_depthwise(conv->geometry(graph.input_types(node)));
}

bool is_integer_product(const Graph& graph, const Node& node) {
    const auto* conv = node.as<Conv>();
    return (conv != nullptr ? conv->options.layout == Layout::channels_last
                            : node.as<MatMul>() != nullptr) &&
           is_8_bit_integer(graph.nodes[node.inputs[0]].type.dtype) && !node.epilogue.empty();
}

/// A tree of steps, each of which only the next reads.
class ConversionTree {
public:
    ConversionTree(const Graph& graph, const std::vector<int>& uses, NodeId root)
        : graph_(graph), uses_(uses) {
        join(root);
        std::ranges::sort(members);
    }

    std::vector<NodeId> members;
    std::vector<NodeId> hosts;  ///< One at most.

private:
    void join(NodeId id) {
        const Node& node = graph_.nodes[id];
        if (is_chained(graph_, node)) {
            members.push_back(id);
            // The later of two products is the host, since its own input is still in cache.
            std::vector<NodeId> inputs = node.inputs;
            std::ranges::sort(inputs, std::greater());
            for (const NodeId input : inputs) {
                if (graph_.nodes[input].type.shape == node.type.shape && uses_[input] == 1 &&
                    members.size() < most_steps) {
                    join(input);
                }
            }
        } else if (hosts.empty() &&
                   (is_stencil(graph_, node) || is_integer_product(graph_, node))) {
            members.push_back(id);
            hosts.push_back(id);
            // A stencil's bands overlap, so only a conversion is worth repeating.
            const Node& before = graph_.nodes[node.inputs[0]];
            if (is_stencil(graph_, node) && before.as<Dequantize>() != nullptr &&
                uses_[node.inputs[0]] == 1 && is_chained(graph_, before)) {
                members.push_back(node.inputs[0]);
            }
        }
    }

    const Graph& graph_;
    const std::vector<int>& uses_;
};

/// A Quantize's or a Dequantize's scale and zero point, if they are constant numbers.
std::optional<Quantization> quantization_of(const Graph& steps, const Node& node, DType bytes) {
    std::array<float, 2> numbers{};
    for (size_t i = 0; i < numbers.size(); ++i) {
        const ConstantPtr& constant = steps.nodes[node.inputs[i + 1]].constant;
        if (!constant || !is_8_bit_integer(bytes)) {
            return std::nullopt;
        }
        std::memcpy(&numbers[i], constant->values()->data(), sizeof(float));
    }
    return Quantization{bytes, numbers[0], numbers[1]};
}

}  // namespace

void fuse_conversions(Graph& graph, size_t caches) {
    if (std::ranges::none_of(graph.nodes, converts)) {
        return;
    }
    const std::vector<int> uses = use_counts(graph);
    const std::vector<NodeId> owners = owners_of(graph);
    // A read may not move past the update of a cache in place.
    const auto reads_cache = [&](NodeId id) {
        return std::ranges::any_of(graph.nodes[id].inputs,
                                   [&](NodeId input) { return owners[input] < caches; });
    };
    for (NodeId root = graph.nodes.size(); root-- > graph.input_count;) {
        const ConversionTree tree(graph, uses, root);
        if (tree.members.size() > 1 && std::ranges::none_of(tree.members, reads_cache) &&
            std::ranges::any_of(tree.members,
                                [&](NodeId id) { return converts(graph.nodes[id]); })) {
            StepGroup(graph, owners, tree.members, {root}, tree.hosts).replace_in(graph, {});
        }
    }
}

KernelPtr prepare_conversions(const Context& context, const Request& request) {
    const auto& fused = std::get<Fused>(request.op);
    const Graph& steps = *fused.steps;
    const std::vector<int> uses = use_counts(steps);
    const ConversionTree tree(steps, uses, steps.nodes.size() - 1);
    if (tree.hosts != fused.hosts || !is_one_tree_of(steps, tree.members.size())) {
        return nullptr;
    }
    return tree.hosts.empty() ? prepare_chain(context, request)
                              : prepare_hosted(context.backend, request);
}

std::optional<ResidualTail> as_residual_tail(const Graph& steps, NodeId host,
                                             const Quantization& product) {
    const Node& last = steps.nodes.back();
    const Node& sum = steps.nodes[last.inputs[0]];
    const SplitEpilogue after(sum.epilogue);
    if (last.as<Quantize>() == nullptr || sum.op != Op(Binary{BinaryKind::add}) || after.bias ||
        after.residual || !after.rest.empty() ||
        after.highest != std::numeric_limits<float>::infinity()) {
        return std::nullopt;
    }
    const Node* own = &steps.nodes[sum.inputs[0]];
    const Node* other = &steps.nodes[sum.inputs[1]];
    if (own->as<Dequantize>() == nullptr || other->as<Dequantize>() == nullptr) {
        return std::nullopt;
    }
    if (own->inputs[0] != host) {
        std::swap(own, other);
    }
    const NodeId bytes = other->inputs[0];
    const auto of_own = quantization_of(steps, *own, product.type);
    const auto of_other = quantization_of(steps, *other, steps.nodes[bytes].type.dtype);
    const auto output = quantization_of(steps, last, last.type.dtype);
    if (own->inputs[0] != host || bytes >= steps.input_count ||
        steps.nodes[bytes].type.shape != last.type.shape || !of_own || !of_other || !output ||
        of_own->zero != product.zero) {
        return std::nullopt;
    }
    return ResidualTail{bytes, {nullptr, *of_other, product, of_own->scale, after.lowest}, *output};
}

}  // namespace tandem::cpu
