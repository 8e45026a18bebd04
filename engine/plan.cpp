#include "model_source.hpp"
#include "plan_state.hpp"
#include "step_numbers.hpp"
#include "values.hpp"

namespace tandem {
namespace {

void count_again(StepInfo& total, const StepInfo& step) {
    total.runs += 1;
    total.operations += step.operations;
    total.bytes += step.bytes;
}

/// The positions of two tensors that share memory. A decoder has many outputs, so they are sorted
/// by address, and each is compared with the next.
std::optional<std::pair<size_t, size_t>> overlapping(std::span<const Tensor> tensors) {
    std::vector<std::pair<std::uintptr_t, size_t>> starts;
    for (size_t i = 0; i < tensors.size(); ++i) {
        const Tensor& tensor = tensors[i];
        if (tensor.type().bytes() > 0) {
            const void* start = is_host(tensor.device()) ? tensor.data() : buffer_of(tensor).get();
            starts.emplace_back(reinterpret_cast<std::uintptr_t>(start), i);
        }
    }
    std::ranges::sort(starts);
    for (size_t i = 1; i < starts.size(); ++i) {
        if (overlap(tensors[starts[i - 1].second], tensors[starts[i].second])) {
            return std::minmax(starts[i - 1].second, starts[i].second);
        }
    }
    return std::nullopt;
}

void check_targets(const Model& model, std::span<const Tensor> targets) {
    const std::vector<ValueInfo>& declared = model.outputs();
    require(targets.size() == declared.size(), "the model gives {} output{}, not {}",
            declared.size(), declared.size() == 1 ? "" : "s", targets.size());
    const auto name = [&](size_t i) { return printable(declared[i].name); };
    for (size_t i = 0; i < targets.size(); ++i) {
        if (!targets[i].is_writable()) {
            fail(ErrorCode::invalid_argument, "the tensor for the output \"{}\" is read-only",
                 name(i));
        }
    }
    if (const auto both = overlapping(targets)) {
        fail(ErrorCode::invalid_argument, "the tensors for the outputs \"{}\" and \"{}\" overlap",
             name(both->first), name(both->second));
    }
}

/// Copies the results that were not written in place.
void deliver(const Model& model, const std::vector<Tensor>& results,
             std::span<const Tensor> targets) {
    for (size_t i = 0; i < targets.size(); ++i) {
        if (results[i].type() != targets[i].type()) {
            fail(ErrorCode::invalid_argument,
                 "the output \"{}\" is {}, but the tensor for it is {}",
                 printable(model.outputs()[i].name), results[i].type(), targets[i].type());
        }
    }
    for (size_t i = 0; i < targets.size(); ++i) {
        if (buffer_of(results[i]) != buffer_of(targets[i])) {
            copy_into(results[i], targets[i]);
        }
    }
}

}  // namespace

Plan Model::compile(const Device& device, const CompileOptions& options) const {
    require(options.tuning.budget_seconds >= 0, "a tuning budget cannot be {} s",
            options.tuning.budget_seconds);
    Plan plan = Internals::plan(
        std::make_shared<Internals::PlanState>(*this, Target{device, cpu_beside(device), options}));
    if (const auto types = Internals::of(*this).fixed_types()) {
        Internals::of(plan).prepare(*types);
    }
    return plan;
}

std::vector<Tensor> Plan::run(const std::vector<Tensor>& inputs, const RunOptions& options) const {
    return Internals::of(*this).run(inputs, {.options = &options});
}

std::vector<AnyValue> Plan::run_values(const std::vector<AnyValue>& inputs,
                                       const RunOptions& options) const {
    return Internals::of(*this).run_values(inputs, {.options = &options});
}

void Plan::run_into(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                    const RunOptions& options) const {
    State& state = Internals::of(*this);
    check_targets(state.model, outputs);
    const auto offer = [&](const std::vector<TensorType>&) { return std::span(outputs); };
    deliver(state.model, state.run(inputs, {.offer = offer, .options = &options}), outputs);
}

void Plan::run_allocating(const std::vector<AnyValue>& inputs, const OutputAllocator& allocate,
                          const RunOptions& options) const {
    State& state = Internals::of(*this);
    require(allocate != nullptr, "there is no allocator");
    if (std::ranges::any_of(state.model.outputs(), has_header)) {
        Internals::of(state.model).require_tensors();
    }
    std::optional<std::vector<Tensor>> outputs;
    const auto offer = [&](const std::vector<TensorType>& types) {
        if (!outputs) {
            check_targets(state.model, outputs.emplace(allocate(types)));
        }
        return std::span<const Tensor>(*outputs);
    };
    std::vector<Tensor> results;
    for (AnyValue& result : state.run_values(inputs, {.offer = offer, .options = &options})) {
        results.push_back(std::get<Tensor>(std::move(result)));
    }
    deliver(state.model, results, outputs ? *outputs : offer(types_of(results)));
}

std::vector<StepProfile> Plan::profile(const std::vector<Tensor>& inputs) const {
    const auto timer = backend_of(device()).make_timer();
    std::vector<StepProfile> steps;
    StepNumbers numbers;
    const auto time = [&](const Step& step, const StepInfo& info, const Arguments& arguments) {
        const size_t number = numbers.next(info);
        if (number == steps.size()) {
            steps.push_back({info});
        } else {
            count_again(steps[number].step, info);
        }
        steps[number].ms += 1e3 * timer->seconds_of(*step.kernel, arguments);
    };
    const RunOptions repeatable{.seed = 0};
    Internals::of(*this).run(inputs, {.runner = {time},
                                      .options = &repeatable,
                                      .observer = [&](const PlanInfo&, bool is_in_loop) {
                                          numbers.begin_stage(is_in_loop);
                                      }});
    return steps;
}

PlanInfo Plan::describe(const std::vector<Tensor>& inputs, RunOptions options) const {
    State& state = Internals::of(*this);
    const size_t required = std::min(inputs.size(), state.model.inputs().size());
    Internals::of(state.model).check_count(required);
    const PlanInfo first = state.prepare(types_of(std::span(inputs).first(required)));
    PlanInfo whole{.waits_at = first.waits_at};
    StepNumbers numbers;
    bool has_stages = false;
    const auto add = [&](const PlanInfo& stage, bool is_in_loop) {
        has_stages = true;
        numbers.begin_stage(is_in_loop);
        const size_t known = whole.steps.size();
        for (const StepInfo& step : stage.steps) {
            if (const size_t number = numbers.next(step); number < whole.steps.size()) {
                count_again(whole.steps[number], step);
            } else {
                whole.steps.push_back(step);
            }
        }
        whole.launches += stage.launches;
        whole.workspace_bytes = std::max(whole.workspace_bytes, stage.workspace_bytes);
        if (whole.steps.size() == known + stage.steps.size()) {
            whole.constant_bytes += stage.constant_bytes;
            whole.programs_built += stage.programs_built;
        }
    };
    options.seed = options.seed.value_or(0);
    whole.outputs = types_of(state.run(inputs, {.options = &options, .observer = add}));
    // A step with a KV cache is no stage.
    return has_stages ? whole : first;
}

PlanInfo Plan::prepare(const std::vector<Shape>& input_shapes) const {
    State& state = Internals::of(*this);
    Internals::of(state.model).check_count(input_shapes.size());
    std::vector<TensorType> types;
    for (const Shape& shape : input_shapes) {
        types.push_back({state.model.inputs()[types.size()].dtype, shape});
    }
    return state.prepare(types);
}

const Device& Plan::device() const { return Internals::of(*this).target.device; }

}  // namespace tandem
