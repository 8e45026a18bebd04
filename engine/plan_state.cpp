// A plan's compiled forms: finding them, and making them on first use.
#include "plan_state.hpp"

#include <random>

#include "compile_graph.hpp"
#include "values.hpp"

namespace tandem {
namespace {

/// A model that draws random numbers has its seed as a last input.
Tensor seed_of(const RunOptions* options, const Device& cpu) {
    const auto fresh = [] {
        std::random_device source;
        return std::uniform_int_distribution<std::uint64_t>()(source);
    };
    const std::uint64_t seed = options != nullptr && options->seed ? *options->seed : fresh();
    return Tensor::from(cpu, {}, {static_cast<int64_t>(seed)});
}

Walk walk_of(const ModelSource& source) {
    return [&source](Tracer& tracer) {
        if (!source.has_headers()) {
            const std::vector<TensorType> types = types_of(tracer.inputs());
            source.check_inputs(std::span(types).first(types.size() - (source.draws ? 1 : 0)));
        }
        return source.specialise(tracer);
    };
}

}  // namespace

Plan::State::State(Model source, Target wanted)
    : model(std::move(source)),
      target(std::move(wanted)),
      ports_(DecoderPorts::find(model)),
      is_decoder_(ports_.has_value()),
      stages_{target, Internals::of(model).host, arenas, [this](Graph graph) {
                  return compile_graph(std::move(graph), Internals::of(model), target, is_decoder_);
              }} {}

std::vector<Tensor> Plan::State::run(const std::vector<Tensor>& inputs,
                                     const RunSettings& settings) try {
    Internals::of(model).require_tensors();
    if (inputs.size() > model.inputs().size()) {
        std::vector<Tensor> given = inputs;
        const std::vector<size_t> positions = Internals::of(model).pick_optional(given);
        return positions.empty() ? run(given, settings)
                                 : feeding(positions)->state->run(given, settings);
    }
    auto outputs = ports_ ? cached_steps(*ports_)->run(inputs, arenas, settings) : std::nullopt;
    return outputs ? std::move(*outputs) : run_exactly(inputs, settings);
} catch (const std::exception&) {
    rethrow_in_context("");
}

std::vector<Tensor> Plan::State::run_exactly(const std::vector<Tensor>& inputs,
                                             const RunSettings& settings) {
    const ModelSource& source = Internals::of(model);
    std::vector<Tensor> values = inputs;
    if (source.draws) {
        values.push_back(seed_of(settings.options, target.cpu));
    }
    return StagedRun(stages_, 0, walk_of(source), settings)(std::move(values));
}

std::vector<AnyValue> Plan::State::run_values(std::vector<AnyValue> inputs,
                                              const RunSettings& settings) try {
    const ModelSource& source = Internals::of(model);
    if (const std::vector<size_t> positions = source.pick_optional(inputs); !positions.empty()) {
        return feeding(positions)->state->run_values(std::move(inputs), settings);
    }
    source.check_values(inputs);
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < inputs.size(); ++i) {
        append_value(tensors, inputs[i], has_header(source.inputs[i]), target.cpu);
    }
    tensors = source.has_headers() ? run_exactly(tensors, settings) : run(tensors, settings);
    std::span<const Tensor> rest = tensors;
    std::vector<AnyValue> outputs;
    for (const ValueInfo& output : source.outputs) {
        outputs.push_back(take_value(rest, has_header(output)));
    }
    return outputs;
} catch (const std::exception&) {
    rethrow_in_context("");
}

std::shared_ptr<const Plan::State::FedPlan> Plan::State::feeding(
    const std::vector<size_t>& positions) {
    const auto fed = fed_.find([&](const FedPlan& known) { return known.positions == positions; });
    return fed ? fed
               : fed_.add(std::make_shared<FedPlan>(FedPlan{
                     positions,
                     std::make_unique<State>(Internals::of(model).feeding(positions), target)}));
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
    Internals::of(model).require_tensors();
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
    info.outputs = cached_steps(*ports_)->output_types(*step, types);
    return info;
}

PlanInfo Plan::State::prepare_exactly(const std::vector<TensorType>& types) try {
    const ModelSource& source = Internals::of(model);
    std::vector<TensorType> all = types;
    all.resize(types.size() + (source.draws ? 1 : 0), {DType::i64});
    PlanInfo info = StagedRun(stages_, 0, walk_of(source), {}).prepare(std::move(all));
    arenas.release(arenas.acquire(backend_of(target.device), info.workspace_bytes));
    return info;
} catch (const std::exception&) {
    rethrow_in_context("");
}

}  // namespace tandem
