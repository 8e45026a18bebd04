#include "fusion/fusion.hpp"
#include "operators/attention_launch.hpp"

namespace tandem::opencl {
namespace {

/// Whether the queries, the new keys and the new values lie side by side in one row, and the cache
/// has the keys' heads and then the values'.
bool has_packed_heads(const Graph& graph, const AttentionGeometry& g, const Node& update) {
    const std::vector<TensorType> inputs = graph.input_types(update);
    const int64_t kv_heads = g.heads / g.group;
    const int64_t plane = g.keys * g.head_dim;
    const int64_t row = g.batch > 1 ? (g.heads + 2 * kv_heads) * g.head_dim : 0;
    const HeadsView rows{{g.batch, 2 * kv_heads, 1, g.head_dim},
                         {row, g.head_dim, 0, g.heads * g.head_dim}};
    using Strides = AttentionGeometry::Strides;
    Strides cached = dense_view(update.type.shape).strides;
    cached.head = kv_heads > 1 ? plane : 0;
    return update.as<UpdateRows>()->rows(inputs) == rows && g.value_dim == g.head_dim &&
           update.type.shape == Shape{g.batch, 2 * kv_heads, g.keys, g.head_dim} &&
           g.query == Strides{row, g.heads > 1 ? g.head_dim : 0} && g.key == cached &&
           g.value == Strides{cached.batch, cached.head, cached.token, kv_heads * plane};
}

}  // namespace

void fuse_cached_attention(const CLContext& context, Graph& graph, size_t caches) {
    if (caches == 0) {
        return;
    }
    const std::vector<NodeId> owners = owners_of(graph);
    const std::vector<int> uses = use_counts(graph);
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        const Node& node = graph.nodes[id];
        const auto* attention = node.as<Attention>();
        const NodeId updated = attention != nullptr ? node.inputs[1] : 0;
        const Node& update = graph.nodes[updated];
        if (update.as<UpdateRows>() == nullptr || node.inputs[2] != updated || uses[updated] != 2 ||
            update.inputs[0] >= caches || uses[update.inputs[0]] != 1 ||
            update.inputs[1] != node.inputs[0] || node.type.dtype == DType::f64) {
            continue;
        }
        const AttentionGeometry g = attention->geometry(graph.input_types(node));
        if (!can_update_cache(context, g) || !has_packed_heads(graph, g, update)) {
            continue;
        }
        std::vector<NodeId> steps{updated, id};
        const auto* rotary = graph.nodes[node.inputs[0]].as<Rotary>();
        if (rotary != nullptr && uses[node.inputs[0]] == 2 && rotary->head_dim == g.head_dim &&
            rotary->heads == g.heads + g.heads / g.group &&
            graph.nodes[node.inputs[0]].type.shape[0] == g.batch) {
            steps.insert(steps.begin(), node.inputs[0]);
        }
        const NodeId cache = update.inputs[0];
        StepGroup(graph, owners, steps, {updated, id}, std::nullopt).replace_in(graph, {cache});
    }
}

}  // namespace tandem::opencl
