#include "schedule.hpp"

#include <deque>

#include "arena_layout.hpp"
#include "fallback.hpp"

namespace tandem {
namespace {

using Kind = Location::Kind;

void add_operators(const Node& node, std::vector<std::string>& names) {
    if (const auto* fused = node.as<Fused>()) {
        for (const Node& step : fused->steps->nodes) {
            if (step.op && !step.as<Reshape>()) {
                add_operators(step, names);
            }
        }
        return;
    }
    names.emplace_back(name_of(*node.op));
    for (const EpilogueStep& step : node.epilogue) {
        names.emplace_back(name_of(step));
    }
}

class Scheduler {
public:
    Scheduler(Graph graph, const Target& target, size_t caches)
        : graph_(std::move(graph)),
          target_(target),
          backend_(backend_of(target.device)),
          caches_(caches) {}

    Schedule run() && {
        result_.folded_bytes = folded_bytes_of(graph_);
        if (target_.options.optimize) {
            backend_.fuse(graph_, caches_);
        }
        owners_ = owners_of(graph_);
        for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
            locations_.push_back(id < graph_.input_count ? Location{Kind::input, id} : Location{});
        }
        place_outputs();
        count_readers();
        result_.reads_input.assign(readers_.begin(),
                                   readers_.begin() + static_cast<int64_t>(graph_.input_count));
        const int built_before = backend_.programs_built();
        if (!is_host(target_.device)) {
            announce_steps();
        }
        const auto steps = std::ranges::count_if(
            graph_.nodes, [&](const Node& node) { return is_step(&node - graph_.nodes.data()); });
        result_.steps.reserve(steps);
        result_.info.steps.reserve(steps);
        const KernelPtr packed_early = pack_largest_weights();
        for (NodeId id = graph_.input_count; id < graph_.nodes.size(); ++id) {
            if (is_step(id)) {
                in_node(graph_.nodes[id].name, [&] { add_step(id); });
            }
        }
        result_.info.workspace_bytes = arena_.bytes();
        result_.info.programs_built = backend_.programs_built() - built_before;
        return std::move(result_);
    }

private:
    /// An output is written in place. It is copied if it is an input, a constant or another output.
    void place_outputs() {
        for (size_t index = 0; index < graph_.outputs.size(); ++index) {
            const NodeId id = graph_.outputs[index];
            const TensorType type = graph_.nodes[id].type;
            result_.info.outputs.push_back(type);
            if (is_unplaced(owners_[id])) {
                locations_[owners_[id]] = {Kind::output, index};
            } else {
                owners_.push_back(graph_.nodes.size());
                locations_.push_back({Kind::output, index});
                graph_.nodes.push_back({.type = type, .op = Reshape{type.shape}, .inputs = {id}});
            }
        }
    }

    void count_readers() {
        readers_.resize(graph_.nodes.size());
        for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
            for (const NodeId input : graph_.nodes[id].inputs) {
                readers_[owners_[input]] += owners_[id] == id ? 1 : 0;
            }
        }
    }

    /// Whether it is a step's result that has no memory yet.
    bool is_unplaced(NodeId id) const {
        return !graph_.nodes[id].constant && locations_[id].kind == Kind::unused;
    }

    bool is_step(NodeId id) const { return graph_.nodes[id].op && owners_[id] == id; }

    void announce_steps() const {
        std::deque<Task> held;
        std::vector<Request> requests;
        for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
            if (is_step(id) && graph_.nodes[id].type.shape.count() > 0) {
                requests.push_back(
                    held.emplace_back(task_of(graph_, graph_.nodes[id], target_)).request());
            }
        }

        backend_.precompile(requests, target_.options.tuning, backend_of(target_.cpu));
    }

    /// Packing holds weights twice for a moment. So the largest, which are usually a language
    /// model's last, go first. Their step shares the packed form of the kernel that this gives.
    KernelPtr pack_largest_weights() const {
        const auto weight_bytes = [&](const Node& node) {
            const bool multiplies = node.op && traits_of(*node.op).math == OpTraits::Math::matmul;
            return multiplies && node.type.shape.count() > 0 &&
                           graph_.nodes[node.inputs[1]].constant
                       ? graph_.nodes[node.inputs[1]].type.bytes()
                       : 0;
        };
        const auto largest = std::ranges::max_element(graph_.nodes, {}, weight_bytes);
        if (!is_host(target_.device) || !target_.packs_weights || largest == graph_.nodes.end() ||
            weight_bytes(*largest) < size_t{16} << 20) {
            return nullptr;
        }
        return in_node(largest->name, [&] {
            return backend_.prepare(task_of(graph_, *largest, target_).request());
        });
    }

    /// Whether a step may overwrite its first input, which nothing reads after it.
    bool can_update_in_place(NodeId id, NodeId input) const {
        if (!traits_of(*graph_.nodes[id].op).updates_input) {
            return false;
        }
        const bool can = locations_[id].kind == Kind::unused && readers_[input] == 1 &&
                         (locations_[input].kind == Kind::arena || input < caches_);
        if (!can && input < caches_) {
            fail(ErrorCode::unsupported, "its KV cache is read again after it is updated");
        }
        return can;
    }

    void place_result(NodeId id) {
        if (is_unplaced(id)) {
            locations_[id] = {Kind::arena, arena_.reserve(graph_.nodes[id].type.bytes())};
        }
    }

    void add_checks(const Graph& graph, const Node& node) {
        if (const auto* fused = node.as<Fused>()) {
            for (const Node& step : fused->steps->nodes) {
                add_checks(*fused->steps, step);
            }
        } else if (const std::optional<int64_t> length =
                       node.op ? checked_length(*node.op, graph.nodes[node.inputs[0]].type.shape)
                               : std::nullopt) {
            result_.checks.push_back({node.name, *length});
        }
    }

    void add_step(NodeId id) {
        const Node& node = graph_.nodes[id];
        const NodeId first = owners_[node.inputs[0]];
        const bool in_place = can_update_in_place(id, first);
        if (in_place) {
            locations_[id] = locations_[first];
        }
        place_result(id);
        for (const NodeId input : node.inputs) {
            place_result(owners_[input]);  // A Fused node's last inputs are its further results.
        }
        if (node.type.shape.count() > 0) {
            Step step{task_of(graph_, node, target_), nullptr, {}, locations_[id]};
            step.kernel = prepare(node, step.task.request());
            const size_t earlier_checks = result_.checks.size();
            add_checks(graph_, node);
            if (result_.checks.size() > earlier_checks) {
                step.fault = {Kind::fault, earlier_checks};
            }
            for (size_t i = 0; i < node.inputs.size(); ++i) {
                const NodeId input = owners_[node.inputs[i]];
                const bool is_taken_in = graph_.nodes[input].constant && !step.kernel->reads(i);
                step.inputs.push_back(is_taken_in ? Location{} : locate(input));
            }
            if (const size_t bytes = step.kernel->workspace_bytes(); bytes > 0) {
                step.workspace = {Kind::arena, arena_.reserve(bytes)};
                arena_.release(step.workspace.index);
            }
            result_.steps.push_back(std::move(step));
        }
        if (in_place) {
            locations_[first] = {};  // The memory is now the result's to release.
        }
        for (const NodeId input : node.inputs) {
            finish_reading(owners_[input]);
        }
    }

    KernelPtr prepare(const Node& node, const Request& request) {
        const auto [operations, bytes] = request.cost();
        StepInfo info{.name = node.name,
                      .nodes = node.stands_for.empty() && !node.name.empty()
                                   ? std::vector{node.name}
                                   : node.stands_for,
                      .output = node.type,
                      .operations = operations,
                      .bytes = bytes};
        add_operators(node, info.operators);

        KernelPtr kernel;
        try {
            kernel = backend_.prepare(request);
        } catch (const Error& error) {
            if (error.code() != ErrorCode::unsupported || is_host(target_.device)) {
                throw;
            }
            if (!target_.options.allow_fallback) {
                fail(error.code(), "{}: {}, and the CPU fallback is off", name_of(*node.op),
                     error.what());
            }
            info.fallback_reason = error.what();
            kernel = prepare_fallback(backend_, target_.cpu, request);
        }
        info.kernel = kernel->name();
        result_.info.launches += kernel->launches();
        result_.info.steps.push_back(std::move(info));
        return kernel;
    }

    /// A constant goes to the device when a kernel first needs it as it is.
    Location locate(NodeId id) {
        if (const Node& node = graph_.nodes[id];
            node.constant && locations_[id].kind == Kind::unused) {
            if (target_.packs_weights) {
                locations_[id] = {Kind::constant, result_.constants.size()};
                const BufferPtr& buffer =
                    result_.constants.emplace_back(node.constant->on(backend_));
                const bool is_own = buffer.use_count() == 1 && node.constant->cost() > 0 &&
                                    node.constant->origin() == Constant::Origin::weights;
                result_.own_weight_bytes += is_own ? node.type.bytes() : 0;
            } else {
                locations_[id] = {Kind::streamed, result_.streamed.size()};
                result_.streamed.push_back(node.constant);
            }
        }
        return locations_[id];
    }

    void finish_reading(NodeId id) {
        if (--readers_[id] > 0) {
            return;
        }
        if (locations_[id].kind == Kind::arena) {
            arena_.release(locations_[id].index);
        }
        if (Node& node = graph_.nodes[id]; node.constant) {
            result_.info.constant_bytes += node.type.bytes();
            node.constant.reset();
        }
    }

    Graph graph_;
    const Target& target_;
    Backend& backend_;
    size_t caches_;
    std::vector<NodeId> owners_;  ///< The node whose memory each node's value is in.
    std::vector<Location> locations_;
    std::vector<int> readers_;  ///< The steps that have yet to read each owner.
    ArenaLayout arena_;
    Schedule result_;
};

bool multiplies_f16(const Graph& graph, const Node& node) {
    if (const auto* fused = node.as<Fused>()) {
        return std::ranges::any_of(fused->steps->nodes, [&](const Node& step) {
            return step.op && multiplies_f16(*fused->steps, step);
        });
    }
    return traits_of(*node.op).math == OpTraits::Math::matmul &&
           graph.nodes[node.inputs[0]].type.dtype == DType::f16;
}

}  // namespace

Task task_of(const Graph& graph, const Node& node, const Target& target) {
    const bool multiplies = traits_of(*node.op).math == OpTraits::Math::matmul;
    const Precision precision = target.options.precision;
    const bool is_coarse = precision == Precision::tf32 ||
                           (precision == Precision::f16 && multiplies_f16(graph, node));
    Task task{*node.op, node.epilogue, graph.input_types(node),
              {},       node.type,     multiplies && is_coarse};
    task.constants.reserve(node.inputs.size());
    for (const NodeId input : node.inputs) {
        task.constants.push_back(target.packs_weights ? graph.nodes[input].constant : nullptr);
    }
    return task;
}

size_t folded_bytes_of(const Graph& graph) {
    size_t bytes = 0;
    for (const Node& node : graph.nodes) {
        const bool is_folded = node.constant && node.constant->origin() == Constant::Origin::folded;
        bytes += is_folded ? node.type.bytes() : 0;
    }
    return bytes;
}

Schedule schedule(Graph graph, const Target& target, size_t caches) {
    return Scheduler(std::move(graph), target, caches).run();
}

}  // namespace tandem
