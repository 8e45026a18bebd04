// A plan's compiled forms: finding them, and making them on first use.
#include "plan_state.hpp"

#include "model_source.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

std::shared_ptr<Tracer> start_trace(const Model& model, const std::vector<TensorType>& types) {
    Internals::of(model).check_inputs(types);
    return Tracer::start(Internals::of(model).host, types, Tracer::Constants::shared);
}

bool has_values(const Tensor& known, const Tensor& input) {
    return constant_of(known)->same_as(*constant_of(input.to(known.device())));
}

bool same_graph(const Graph& a, const Graph& b) {
    const auto same = [](const Node& x, const Node& y) {
        return same_operation(x, y) && (x.constant && y.constant ? x.constant->same_as(*y.constant)
                                                                 : x.constant == y.constant);
    };
    return a.outputs == b.outputs && std::ranges::equal(a.nodes, b.nodes, same);
}

/// Ends a trace that has come as far as it can without the inputs' values.
struct NeedsData : std::exception {
    explicit NeedsData(PlanInfo so_far) : info(std::make_shared<PlanInfo>(std::move(so_far))) {}

    std::shared_ptr<PlanInfo> info;
};

}  // namespace

Plan::State::State(Model source, Target wanted)
    : model(std::move(source)),
      target(std::move(wanted)),
      ports_(DecoderPorts::find(model)),
      is_decoder_(ports_.has_value()) {}

std::vector<Tensor> Plan::State::run(const std::vector<Tensor>& inputs,
                                     const RunSettings& settings) try {
    if (inputs.size() > model.inputs().size()) {
        return run_with_optional(inputs, settings);
    }
    auto outputs = ports_ ? cached_steps(*ports_)->run(inputs, arenas, settings) : std::nullopt;
    return outputs ? std::move(*outputs) : run_exactly(inputs, settings);
} catch (const std::exception&) {
    rethrow_in_context("");
}

std::vector<Tensor> Plan::State::run_exactly(const std::vector<Tensor>& inputs,
                                             const RunSettings& settings) {
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) {
        types.push_back(input.type());
    }
    if (const auto specialization = find_specialization(types, inputs)) {
        return specialization->executable->run(inputs, arenas, settings);
    }

    const Tracer::Evaluate run_stage = [&](const std::string& node, const Graph& graph,
                                           const std::vector<Tensor>& values) {
        RunSettings stage{.runner = settings.runner, .options = settings.options};
        for (const Tensor& value : values) {
            const auto is_this = [&](const Tensor& input) {
                return &Internals::of(input) == &Internals::of(value);
            };
            stage.bytes_held += std::ranges::any_of(inputs, is_this) ? 0 : value.type().bytes();
        }
        return stage_for(node, graph)->executable->run(values, arenas, stage);
    };
    const auto tracer = start_trace(model, types);
    tracer->attach(inputs, run_stage, settings.options);
    Graph graph = Internals::of(model).specialise(*tracer);
    if (settings.coverage != nullptr) {
        *settings.coverage = tracer->coverage();
    }
    if (tracer->depends_on_data()) {
        return run_stage("", graph, tracer->values());
    }
    return specialization_for(types, inputs, *tracer, std::move(graph))
        ->executable->run(inputs, arenas, settings);
}

std::vector<Tensor> Plan::State::run_with_optional(std::vector<Tensor> inputs,
                                                   const RunSettings& settings) {
    const ModelSource& source = Internals::of(model);
    const std::vector<size_t> positions = source.pick_optional(inputs);
    if (positions.empty()) {
        return run(inputs, settings);
    }
    auto fed = fed_.find([&](const FedPlan& known) { return known.positions == positions; });
    if (!fed) {
        fed = fed_.add(std::make_shared<FedPlan>(
            FedPlan{positions, std::make_unique<State>(source.feeding(positions), target)}));
    }
    return fed->state->run(inputs, settings);
}

Plan::State& Plan::State::for_decoding() {
    const std::scoped_lock lock(decoding_mutex_);
    if (!with_whole_caches_) {
        const std::optional<Model> other = Internals::of(model).with_whole_caches();
        with_whole_caches_ = other ? std::make_unique<State>(*other, target) : nullptr;
    }
    return *with_whole_caches_ ? **with_whole_caches_ : *this;
}

std::shared_ptr<const CachedSteps> Plan::State::cached_steps(const DecoderPorts& ports) {
    const std::scoped_lock lock(decoding_mutex_);
    is_decoder_ = true;
    const auto known =
        cached_steps_.find([&](const CachedSteps& steps) { return steps.ports == ports; });
    return known ? known : cached_steps_.add(std::make_shared<CachedSteps>(model, target, ports));
}

PlanInfo Plan::State::prepare(const std::vector<TensorType>& types) {
    const bool needs_values = !ports_ || ports_->has_past || ports_->logits_kept;
    const auto step = needs_values ? nullptr : in_context("", [&] {
        return cached_steps(*ports_)->step_for(types, std::nullopt);
    });
    if (!step || !step->executable) {
        PlanInfo info = prepare_exactly(types);
        info.recompiles_for = step ? std::optional(step->refusal) : std::nullopt;
        return info;
    }
    PlanInfo info = step->executable->info();
    for (size_t output = 0; output < model.outputs().size(); ++output) {
        if (const auto cache = std::ranges::find(ports_->caches, output, &CachePorts::present);
            cache != ports_->caches.end()) {
            info.outputs
                .insert(info.outputs.begin() + static_cast<int64_t>(output), types[cache->past])
                ->shape[2] += types[ports_->ids].shape[1];
        }
    }
    return info;
}

PlanInfo Plan::State::prepare_exactly(const std::vector<TensorType>& types) try {
    if (const auto specialization = find_specialization(types, {})) {
        return specialization->executable->info();
    }
    const auto tracer = start_trace(model, types);
    tracer->attach(
        {}, [&](const std::string& node, const Graph& graph, const auto&) -> std::vector<Tensor> {
            PlanInfo info = stage_for(node, graph)->executable->info();
            info.outputs.clear();
            info.waits_at = node;
            throw NeedsData(std::move(info));
        });
    Graph graph = Internals::of(model).specialise(*tracer);
    PlanInfo info = specialization_for(types, {}, *tracer, std::move(graph))->executable->info();
    arenas.release(arenas.acquire(backend_of(target.device), info.workspace_bytes));
    return info;
} catch (const NeedsData& stop) {
    return *stop.info;
} catch (const std::exception&) {
    rethrow_in_context("");
}

std::shared_ptr<const Plan::State::Specialization> Plan::State::find_specialization(
    const std::vector<TensorType>& types, const std::vector<Tensor>& inputs) {
    const auto is_given = [&](const auto& known) {
        return known.first < inputs.size() && has_values(known.second, inputs[known.first]);
    };
    return specializations_.find([&](const Specialization& specialization) {
        return specialization.types == types &&
               std::ranges::all_of(specialization.values, is_given);
    });
}

std::shared_ptr<const Plan::State::Specialization> Plan::State::specialization_for(
    const std::vector<TensorType>& types, const std::vector<Tensor>& inputs, const Tracer& tracer,
    Graph graph) {
    const std::scoped_lock lock(compiling_);
    if (auto compiled_meanwhile = find_specialization(types, inputs)) {
        return compiled_meanwhile;
    }
    return specializations_.add(std::make_shared<Specialization>(
        Specialization{types, tracer.consulted(), compile(std::move(graph))}));
}

std::shared_ptr<const Plan::State::Stage> Plan::State::stage_for(const std::string& last_node,
                                                                 const Graph& graph) {
    constexpr size_t most_for_a_node = 8;
    std::unique_lock lookup(stages_mutex_);
    LruCache<Stage>& stages = stages_.try_emplace(last_node, most_for_a_node).first->second;
    lookup.unlock();

    if (auto stage =
            stages.find([&](const Stage& known) { return same_graph(known.graph, graph); })) {
        return stage;
    }
    const std::scoped_lock lock(compiling_);
    return stages.add(std::make_shared<Stage>(Stage{graph, compile(graph)}));
}

std::unique_ptr<Executable> Plan::State::compile(Graph graph) const {
    graph = run_passes(std::move(graph), Internals::of(model).host, backend_of(target.device),
                       target.options, is_decoder_);
    return std::make_unique<Executable>(target.device, schedule(std::move(graph), target));
}

}  // namespace tandem
