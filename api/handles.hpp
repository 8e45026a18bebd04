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

inline Backend& backend_of(const Device& device) { return *Internals::of(device).backend; }
inline bool is_host(const Device& device) { return device.info().kind == DeviceKind::cpu; }
inline bool is_traced(const Tensor& tensor) { return Internals::of(tensor).tracer != nullptr; }

inline void stop_if_cancelled(const RunOptions* options) {
    if (options != nullptr && options->cancelled && options->cancelled()) {
        fail(ErrorCode::cancelled, "the run was cancelled");
    }
}

/// A CPU device with one thread, for a model's constants.
Device open_host_device();

/// Throws if a model's host is to grow a constant of this type out of smaller ones, and it is too
/// large.
void check_folded(const Device& device, const TensorType& type);

/// The CPU device that goes with another: itself, or one opened with the same options.
Device cpu_beside(const Device& device);

/// A device on a backend. If its options ask for checks, it gets a CPU device for those.
Device device_on(std::shared_ptr<Backend> backend, const DeviceOptions& options);

/// Whether one device can use the other's buffers.
bool share_memory(const Device& a, const Device& b);

Tensor allocate_tensor(const Device& device, const TensorType& type);

/// A tensor's memory. Throws for a traced tensor, which has none.
BufferPtr buffer_of(const Tensor& tensor);

bool overlap(const Tensor& a, const Tensor& b);

/// The memory of a tensor on a CPU device.
HostBufferPtr host_buffer_of(const Tensor& tensor);

/// The same, at an address that kernels may use: a part of a model's bytes may need an aligned
/// copy.
BufferPtr usable_buffer(const Tensor& tensor);

/// The values of a tensor on a CPU device, which must not change while the result is in use.
ConstantPtr constant_of(const Tensor& tensor);

/// A tensor whose values exist only once they are needed.
Tensor tensor_of(const Device& host, const ConstantPtr& constant);

/// The tensor itself, or for a traced one its values, which the graph so far is run for.
Tensor value_of(const Tensor& tensor);

/// Both have one type, and may be on any devices.
void copy_into(const Tensor& source, const Tensor& target);

/// A copy with memory of its own.
Tensor copy_of(const Tensor& tensor, const Device& device);

/// A tensor of rank 0. Throws if the type cannot hold the value.
Tensor scalar_tensor(const Device& device, DType dtype, Scalar value);

/// Runs an operator, records it if an input is traced, or puts it off if an input is a model's
/// weights.
Tensor dispatch(const Op& op, std::span<const Tensor> inputs);

inline Tensor dispatch(const Op& op, std::initializer_list<Tensor> inputs) {
    return dispatch(op, std::span(inputs.begin(), inputs.size()));
}

}  // namespace tandem
