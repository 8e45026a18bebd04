#include "kv_caches.hpp"

#include <algorithm>
#include <map>

#include "functions/axes.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

[[noreturn]] void decline(const Node& node, const char* reason) {
    fail(ErrorCode::unsupported, "{}{}{} {}", node_context(node.name),
         node.name.empty() ? "" : ": ", node.op ? name_of(*node.op) : "a value", reason);
}

/// One row of a value [.., tokens, n]. It is taken before the last product and its norm if it can
/// be.
Tensor one_row(Tracer& tracer, const Tensor& value, const Tensor& row,
               bool before_product = false) {
    const Node* node = tracer.producer(value);
    const int64_t columns = value.shape()[-1];
    if (node != nullptr) {
        std::vector<Tensor> inputs = tracer.inputs_of(*node);
        const auto is_for_all_rows = [&](const Tensor& x) {
            const int rank = x.shape().rank();
            return !is_traced(x) &&
                   (node->as<BlockMatMul>() || (node->as<MatMul>() && rank == 2) ||
                    (rank <= 3 && (rank == 0 || x.shape().count() == x.shape()[-1])));
        };
        const auto main = std::ranges::find_if(inputs, is_traced);
        const bool multiplies =
            (node->as<MatMul>() || node->as<BlockMatMul>()) && main == inputs.begin();
        const bool by_rows = node->as<Norm>() || traits_of(*node->op).is_elementwise ||
                             node->as<Reshape>() || (multiplies && !before_product);
        if (by_rows && main->shape().rank() > 1 && (multiplies || main->shape()[-1] == columns) &&
            main->shape().count() / main->shape()[-1] == value.shape().count() / columns &&
            std::ranges::count_if(inputs, is_for_all_rows) + 1 == std::ssize(inputs)) {
            *main = one_row(tracer, *main, row, before_product || multiplies);
            tracer.set_name(node->name);
            return node->as<Reshape>() ? *main : dispatch(*node->op, inputs);
        }
    }
    return pick(reshape(value, {1, -1, columns}), row, 1);
}

class CacheBinder {
public:
    CacheBinder(const CacheBinding& binding, const Device& host)
        : binding_(binding), host_(host), shorter_(binding.graphs[0]), longer_(binding.graphs[1]) {}

    Graph run() {
        start();
        for (NodeId id = longer_.input_count; id < longer_.nodes.size(); ++id) {
            const Node& node = longer_.nodes[id];
            if (id >= shorter_.nodes.size() || !is_same_kind(shorter_.nodes[id], node)) {
                decline(node, "differs from one length of the cache to another");
            }
            tracer_->set_name(node.name);
            values_.push_back(bind(id));
        }
        return tracer_->finish(outputs());
    }

private:
    /// A model's cache, on its way from its past to its present. It has no tensor of its own.
    struct Cached {
        size_t cache;
        bool has_room = false;  ///< It has been padded for the new rows.
        Tensor rows{};
        Tensor offsets{};

        bool is_updated() const { return !Internals::is_empty(rows); }
    };

    static bool is_same_kind(const Node& a, const Node& b) {
        return a.inputs == b.inputs && a.type.dtype == b.type.dtype &&
               (a.op ? b.op && a.op->index() == b.op->index()
                     : b.constant && a.constant->same_as(*b.constant));
    }

    bool grows(NodeId id) const { return shorter_.nodes[id].type != longer_.nodes[id].type; }

    /// The shape with the capacity on an axis, if that has the past and the new tokens and is the
    /// only one that grows.
    std::optional<Shape> at_capacity(NodeId id, int axis) const {
        std::array shapes{shorter_.nodes[id].type.shape, longer_.nodes[id].type.shape};
        for (size_t i = 0; i < shapes.size(); ++i) {
            if (shapes[i].rank() <= std::max(axis, 0) ||
                std::exchange(shapes[i][axis], binding_.capacity) !=
                    binding_.pasts[i] + binding_.tokens) {
                return std::nullopt;
            }
        }
        return shapes[0] == shapes[1] ? std::optional(shapes[0]) : std::nullopt;
    }

    void start() {
        if (shorter_.input_count != longer_.input_count) {
            fail(ErrorCode::unsupported,
                 "its graph differs from one length of the cache to another");
        }
        std::vector<TensorType> types;
        for (size_t i = 0; i < binding_.caches.size(); ++i) {
            cached_[binding_.caches[i].past] = {i};
            TensorType type = longer_.nodes[binding_.caches[i].past].type;
            type.dtype =
                type.dtype == DType::f32 ? binding_.narrow.value_or(type.dtype) : type.dtype;
            type.shape[1] *= 2;
            type.shape[2] = binding_.capacity;
            if (i % 2 == 0) {
                types.push_back(type);
            } else if (type != types.back()) {
                fail(ErrorCode::unsupported,
                     "its keys and its values differ in their type or shape");
            }
        }
        types.insert(types.end(), 2, {DType::i64, {1}});
        const size_t own = types.size();
        for (NodeId id = 0; id < longer_.input_count; ++id) {
            const TensorType& type = longer_.nodes[id].type;
            types.push_back({type.dtype, at_capacity(id, -1).value_or(type.shape)});
        }
        tracer_ = Tracer::start(host_, types, Tracer::Constants::shared);
        stores_ = tracer_->inputs();
        past_ = stores_[own - 2];
        row_ = stores_[own - 1];
        values_.assign(stores_.begin() + static_cast<int64_t>(own), stores_.end());
        presents_.resize(binding_.caches.size());
    }

    Tensor bind(NodeId id) {
        const Node& node = longer_.nodes[id];
        if (node.constant) {
            return tensor_of(host_, node.constant);
        }
        if (const auto* attention = node.as<Attention>();
            attention && cached_.contains(node.inputs[1])) {
            return attend(id, *attention);
        }
        if (cached_.contains(node.inputs[0])) {
            cached_[id] = advance(id, cached_.at(node.inputs[0]));
            return {};
        }
        const std::vector<Tensor> inputs = plain_inputs(node, node.inputs);
        if (!grows(id) &&
            std::ranges::none_of(node.inputs, [&](NodeId input) { return grows(input); })) {
            if (shorter_.nodes[id].op != node.op) {
                decline(node, "depends on the length of the cache");
            }
            return dispatch(*node.op, inputs);
        }
        // What lies past the length is never read, so these may work on it too.
        if (const std::optional<Shape> shape = at_capacity(id, -1)) {
            if (node.as<Reshape>() && grows(node.inputs[0])) {
                return reshape(inputs[0], *shape);
            }
            if (node.as<Expand>()) {
                return broadcast_to(inputs[0], *shape);
            }
            if (traits_of(*node.op).is_elementwise && shorter_.nodes[id].op == node.op) {
                return dispatch(*node.op, inputs);
            }
        }
        decline(node, "works along the length of the cache");
    }

    /// They may grow, but only along their last axis.
    std::vector<Tensor> plain_inputs(const Node& node, const std::vector<NodeId>& ids) const {
        for (const NodeId id : ids) {
            if (cached_.contains(id) || (grows(id) && !at_capacity(id, -1))) {
                decline(node, "works along the length of the cache");
            }
        }
        return values_at(values_, ids);
    }

    Cached advance(NodeId id, const Cached& cached) const {
        const Node& node = longer_.nodes[id];
        const std::vector<NodeId> others(node.inputs.begin() + 1, node.inputs.end());
        if (!cached.is_updated() && at_capacity(id, 2) &&
            std::ranges::none_of(others, [&](NodeId input) { return grows(input); })) {
            const std::vector<Tensor> inputs = plain_inputs(node, others);
            if (const auto* pad = node.as<Pad>(); pad && !cached.has_room &&
                                                  pad->before == filled(4, 0) &&
                                                  pad->after == PerAxis{0, 0, binding_.tokens, 0}) {
                return {cached.cache, true};
            }
            if (node.op == Op(UpdateRows{}) && cached.has_room) {
                return {cached.cache, true, inputs[0], inputs[1]};
            }
            if (node.op == Op(Concat{2}) && !cached.has_room && inputs.size() == 1) {
                return {cached.cache, true, inputs[0], past_};
            }
        }
        decline(node, "uses the cache other than for attention");
    }

    Tensor attend(NodeId id, Attention op) {
        const Node& node = longer_.nodes[id];
        const Cached& keys = cached_.at(node.inputs[1]);
        const auto values = cached_.find(node.inputs[2]);
        const auto for_capacity = [&](Attention own, size_t sample) {
            if (own.causal) {
                *own.causal += binding_.capacity - binding_.pasts[sample] - binding_.tokens;
            }
            return own;
        };
        op = for_capacity(op, 1);
        if (values == cached_.end() || keys.cache % 2 != 0 ||
            values->second.cache != keys.cache + 1 || !keys.is_updated() ||
            !values->second.is_updated() || !same_value(keys.offsets, values->second.offsets) ||
            grows(id) || op != for_capacity(*shorter_.nodes[id].as<Attention>(), 0)) {
            decline(node, "does not simply read one layer's keys and values");
        }
        presents_[keys.cache] = node.inputs[1];
        presents_[keys.cache + 1] = node.inputs[2];

        const int64_t heads = keys.rows.shape()[1];
        const Tensor cache = update_rows(as(stores_[keys.cache / 2], keys.rows.dtype()),
                                         concat({keys.rows, values->second.rows}, 1), keys.offsets);
        std::vector<NodeId> others = node.inputs;
        others.erase(others.begin() + 1, others.begin() + 3);
        std::vector<Tensor> inputs = plain_inputs(node, others);
        inputs.insert(inputs.begin() + 1,
                      {part(cache, 1, 0, heads), part(cache, 1, heads, 2 * heads)});
        if (!std::exchange(op.has_lengths, true)) {
            inputs.push_back(past_ + binding_.tokens);
        }
        return dispatch(op, inputs);
    }

    std::vector<Tensor> outputs() {
        std::vector<Tensor> tensors;
        for (size_t i = 0; i < longer_.outputs.size(); ++i) {
            const NodeId id = longer_.outputs[i];
            const auto cache = std::ranges::find(binding_.caches, i, &CachePorts::present);
            const bool is_present = cache != binding_.caches.end();
            if (shorter_.outputs[i] != id ||
                (is_present ? presents_[cache - binding_.caches.begin()] != id : grows(id))) {
                decline(longer_.nodes[id],
                        "gives an output that grows, and is no cache that attention reads");
            }
            if (!is_present) {
                tensors.push_back(i == binding_.pruned_output ? one_row(*tracer_, values_[id], row_)
                                                              : values_[id]);
            }
        }
        return tensors;
    }

    const CacheBinding& binding_;
    const Device& host_;
    const Graph& shorter_;
    const Graph& longer_;
    std::shared_ptr<Tracer> tracer_;
    std::vector<Tensor> stores_;
    Tensor past_;
    Tensor row_;
    std::vector<Tensor> values_;  ///< By node.
    std::map<NodeId, Cached> cached_;
    std::vector<std::optional<NodeId>> presents_;  ///< By cache.
};

}  // namespace

Graph bind_caches(CacheBinding binding, const Device& host) {
    for (Graph& graph : binding.graphs) {
        graph = recognise_patterns(std::move(graph), host);
    }
    return CacheBinder(binding, host).run();
}

}  // namespace tandem
