#include <algorithm>

#include "graph/passes.hpp"
#include "model_source.hpp"
#include "plan_state.hpp"

namespace tandem {
namespace {

bool fits(const ValueInfo& declared, const TensorType& type) {
    const auto allows = [](const Dimension& dimension, int64_t extent) {
        return dimension.extent.value_or(extent) == extent;
    };
    return declared.dtype == type.dtype &&
           (!declared.shape || std::equal(declared.shape->begin(), declared.shape->end(),
                                          type.shape.begin(), type.shape.end(), allows));
}

void check_count(const Model& model, size_t given) {
    std::string names;
    for (const ValueInfo& input : model.inputs()) {
        names += (names.empty() ? " (" : ", ") + printable(input.name);
    }
    require(given == model.inputs().size(), "the model takes {} input{}{}, not {}",
            model.inputs().size(), model.inputs().size() == 1 ? "" : "s",
            names.empty() ? "" : names + ")", given);
}

void check_inputs(const Model& model, const std::vector<TensorType>& types) {
    check_count(model, types.size());
    for (size_t i = 0; i < types.size(); ++i) {
        const ValueInfo& declared = model.inputs()[i];
        require(fits(declared, types[i]), "the input \"{}\" must be {}, not {}",
                printable(declared.name), to_string(declared), types[i]);
    }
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

std::shared_ptr<const Executable> Plan::State::executable_for(
    const std::vector<TensorType>& types) {
    // Each has its own packed weights and arena.
    constexpr size_t most_kept = 4;

    const std::scoped_lock lock(mutex_);
    const auto found = std::find_if(recent_.begin(), recent_.end(),
                                    [&](const auto& entry) { return entry.first == types; });
    if (found != recent_.end()) {
        recent_.splice(recent_.begin(), recent_, found);
        return found->second;
    }
    check_inputs(model, types);
    const ModelSource& source = Internals::of(model);
    Graph graph = source.specialise(types);
    if (options.optimize) {
        graph = optimise(std::move(graph), source.host);
    }
    if (recent_.size() == most_kept) {
        recent_.pop_back();
    }
    auto executable =
        std::make_shared<Executable>(device, schedule(std::move(graph), device, options));
    return recent_.emplace_front(types, std::move(executable)).second;
}

Plan Model::compile(const Device& device, const CompileOptions& options) const {
    if (options.precision == Precision::f16 || options.precision == Precision::bf16) {
        fail(ErrorCode::unsupported, "16-bit precision is not supported; use f32");
    }
    require(options.tuning.budget_seconds >= 0, "a tuning budget cannot be {} s",
            options.tuning.budget_seconds);
    Plan plan = Internals::plan(std::make_shared<Internals::PlanState>(*this, device, options));
    if (const auto shapes = fixed_shapes(*this)) {
        plan.prepare(*shapes);
    }
    return plan;
}

std::vector<Tensor> Plan::State::run(const std::vector<Tensor>& inputs,
                                     std::vector<StepProfile>* profile) {
    std::vector<TensorType> types;
    std::vector<Tensor> on_device;
    for (const Tensor& input : inputs) {
        types.push_back(input.type());
        on_device.push_back(share_memory(input.device(), device) ? input : copy_of(input, device));
    }
    return executable_for(types)->run(on_device, profile);
}

std::vector<Tensor> Plan::run(const std::vector<Tensor>& inputs) const {
    return Internals::of(*this).run(inputs, nullptr);
}

std::vector<StepProfile> Plan::profile(const std::vector<Tensor>& inputs) const {
    std::vector<StepProfile> steps;
    Internals::of(*this).run(inputs, &steps);
    return steps;
}

PlanInfo Plan::prepare(const std::vector<Shape>& input_shapes) const {
    State& state = Internals::of(*this);
    check_count(state.model, input_shapes.size());
    std::vector<TensorType> types;
    for (const Shape& shape : input_shapes) {
        types.push_back({state.model.inputs()[types.size()].dtype, shape});
    }
    return state.executable_for(types)->info();
}

const Device& Plan::device() const { return Internals::of(*this).device; }

}  // namespace tandem
