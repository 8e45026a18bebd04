#include "model_source.hpp"
#include "plan_state.hpp"
#include "step_numbers.hpp"

namespace tandem {
namespace {

void count_again(StepInfo& total, const StepInfo& step) {
    total.runs += 1;
    total.operations += step.operations;
    total.bytes += step.bytes;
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
    const std::vector<ValueInfo>& declared = state.model.outputs();
    require(outputs.size() == declared.size(), "the model gives {} output{}, not {}",
            declared.size(), declared.size() == 1 ? "" : "s", outputs.size());
    const auto name = [&](size_t i) { return printable(declared[i].name); };
    for (size_t i = 0; i < outputs.size(); ++i) {
        if (!outputs[i].is_writable()) {
            fail(ErrorCode::invalid_argument, "the tensor for the output \"{}\" is read-only",
                 name(i));
        }
        for (size_t j = 0; j < i; ++j) {
            if (overlap(outputs[i], outputs[j])) {
                fail(ErrorCode::invalid_argument,
                     "the tensors for the outputs \"{}\" and \"{}\" overlap", name(j), name(i));
            }
        }
    }

    const std::vector<Tensor> results =
        state.run(inputs, {.offered = outputs, .options = &options});
    for (size_t i = 0; i < outputs.size(); ++i) {
        if (results[i].type() != outputs[i].type()) {
            fail(ErrorCode::invalid_argument,
                 "the output \"{}\" is {}, but the tensor for it is {}", name(i), results[i].type(),
                 outputs[i].type());
        }
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
        if (buffer_of(results[i]) != buffer_of(outputs[i])) {
            copy_into(results[i], outputs[i]);
        }
    }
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
