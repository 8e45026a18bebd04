#include "plan_state.hpp"

namespace tandem {
namespace {

void check_count(const Model& model, size_t given) {
    if (given == model.inputs().size()) {
        return;
    }
    std::string names;
    for (const ValueInfo& input : model.inputs()) {
        names += (names.empty() ? " (" : ", ") + printable(input.name);
    }
    fail(ErrorCode::invalid_argument, "the model takes {} input{}{}, not {}", model.inputs().size(),
         model.inputs().size() == 1 ? "" : "s", names.empty() ? "" : names + ")", given);
}

std::optional<std::vector<Shape>> fixed_shapes(const Model& model) {
    std::vector<Shape> shapes;
    for (const ValueInfo& input : model.inputs()) {
        if (!input.shape) {
            return std::nullopt;
        }
        Shape& shape = shapes.emplace_back();
        for (const Dimension& dimension : *input.shape) {
            if (!dimension.extent) {
                return std::nullopt;
            }
            shape.push_back(*dimension.extent);
        }
    }
    return shapes;
}

}  // namespace

Plan Model::compile(const Device& device, const CompileOptions& options) const {
    require(options.tuning.budget_seconds >= 0, "a tuning budget cannot be {} s",
            options.tuning.budget_seconds);
    Plan plan = Internals::plan(std::make_shared<Internals::PlanState>(*this, device, options));
    if (const auto shapes = fixed_shapes(*this)) {
        plan.prepare(*shapes);
    }
    return plan;
}

std::vector<Tensor> Plan::run(const std::vector<Tensor>& inputs) const {
    State& state = Internals::of(*this);
    check_count(state.model, inputs.size());
    return state.run(inputs, nullptr);
}

std::vector<StepProfile> Plan::profile(const std::vector<Tensor>& inputs) const {
    State& state = Internals::of(*this);
    check_count(state.model, inputs.size());
    std::vector<StepProfile> steps;
    state.run(inputs, &steps);
    return steps;
}

PlanInfo Plan::prepare(const std::vector<Shape>& input_shapes) const {
    State& state = Internals::of(*this);
    check_count(state.model, input_shapes.size());
    std::vector<TensorType> types;
    for (const Shape& shape : input_shapes) {
        types.push_back({state.model.inputs()[types.size()].dtype, shape});
    }
    return state.prepare(types);
}

const Device& Plan::device() const { return Internals::of(*this).target.device; }

}  // namespace tandem
