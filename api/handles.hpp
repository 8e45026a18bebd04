// What the public handles hold.
#pragma once

#include <tandem/tandem.hpp>

#include "backend.hpp"
#include "fail.hpp"

namespace tandem {

class Tracer;

struct Device::State {
    std::shared_ptr<Backend> backend;
    DeviceOptions options;
    std::optional<Device> reference{};  ///< The CPU, if eager operators are checked against it.
    bool folds = false;                 ///< It is a model's host.
};

struct Tensor::State {
    TensorType type;
    Device device;

    // It has one of these three.
    BufferPtr buffer{};
    ConstantPtr constant{};  ///< A model's weights, or something made from them.
    std::shared_ptr<Tracer> tracer{};
    mutable size_t node = 0;  ///< It changes when the tracer starts another graph.
};

/// The one friend of the public classes.
struct Internals {
    using DeviceState = Device::State;
    using TensorState = Tensor::State;
    using ModelSource = Model::Source;
    using PlanState = Plan::State;
    using DecoderState = Decoder::State;

    static Device device(DeviceState state) {
        return Device(std::make_shared<const DeviceState>(std::move(state)));
    }
    static Tensor tensor(TensorState state) {
        return Tensor(std::make_shared<const TensorState>(std::move(state)));
    }
    static Tensor tensor(std::shared_ptr<const TensorState> state) {
        return Tensor(std::move(state));
    }
    static Model model(std::shared_ptr<const ModelSource> source) {
        return Model(std::move(source));
    }
    static Plan plan(std::shared_ptr<PlanState> state) { return Plan(std::move(state)); }

    static const DeviceState& of(const Device& device) { return held(device.state_, "Device"); }
    static const TensorState& of(const Tensor& tensor) { return held(tensor.state_, "Tensor"); }
    static const ModelSource& of(const Model& model) { return held(model.source_, "Model"); }
    static PlanState& of(const Plan& plan) { return held(plan.state_, "Plan"); }
    static DecoderState& of(const Decoder& decoder) { return held(decoder.state_, "Decoder"); }
    static bool is_empty(const Tensor& tensor) { return tensor.state_ == nullptr; }
    static const auto& of(const Scalar& scalar) { return scalar.value_; }
    static const auto& of(const Operand& operand) { return operand.value_; }

private:
    template <class State>
    static State& held(const std::shared_ptr<State>& state, const char* handle) {
        require(state != nullptr, "the {} is empty: it was never assigned, or was moved from",
                handle);
        return *state;
    }
};

}  // namespace tandem
