// An eager call: infer, prepare, allocate, run.
#include "dispatch.hpp"

#include <algorithm>

#include "tracer.hpp"

namespace tandem {

namespace {

/// Work on weights waits until its result is needed, which it is not if a packed form is at hand.
/// A chain of such work is kept short, since it is done by recursion.
bool is_worth_deferring(std::span<const Tensor> inputs) {
    constexpr size_t least_bytes = 1024;
    constexpr int most_cost = 32;
    bool large = false;
    int cost = 0;
    for (const Tensor& input : inputs) {
        if (const ConstantPtr& constant = Internals::of(input).constant) {
            large = large || input.type().bytes() >= least_bytes;
            cost += constant->cost();
        }
    }
    return large && cost < most_cost;
}

Tensor deferred(const Op& op, std::span<const Tensor> inputs, const TensorType& type) {
    std::vector<ConstantPtr> constants;
    for (const Tensor& input : inputs) {
        constants.push_back(constant_of(input));
    }
    const Device& host = inputs.front().device();
    return tensor_of(host, Constant::derive(backend_of(host), op, std::move(constants), type));
}

}  // namespace

Tensor value_of(const Tensor& tensor) {
    return is_traced(tensor) ? Internals::of(tensor).tracer->value_of(tensor) : tensor;
}

Tensor dispatch(const Op& op, std::span<const Tensor> inputs) {
    if (const auto traced = std::find_if(inputs.begin(), inputs.end(), is_traced);
        traced != inputs.end()) {
        return Internals::of(*traced).tracer->record(op, inputs);
    }
    const Device& device = inputs.front().device();
    std::vector<TensorType> types;
    types.reserve(inputs.size());
    for (const Tensor& input : inputs) {
        require(
            share_memory(device, input.device()),
            "{}: the inputs are on separately opened devices, {} and {}; move one with Tensor::to",
            name_of(op), device.info().id, input.device().info().id);
        types.push_back(input.type());
    }
    const TensorType type = infer(op, types);
    const auto is_smaller = [&](const TensorType& in) {
        return in.shape.count() < type.shape.count();
    };
    if (Internals::of(device).folds && std::ranges::all_of(types, is_smaller)) {
        check_folded(device, type);
    }
    if (is_worth_deferring(inputs)) {
        return deferred(op, inputs, type);
    }
    if (std::holds_alternative<Reshape>(op)) {
        return Internals::tensor({type, device, buffer_of(inputs[0])});
    }
    return in_context(name_of(op), [&] {
        Tensor output = allocate_tensor(device, type);
        if (type.shape.count() > 0) {
            std::vector<BufferPtr> buffers;
            std::vector<Place> places;
            buffers.reserve(inputs.size());
            places.reserve(inputs.size());
            for (const Tensor& input : inputs) {
                places.push_back({buffers.emplace_back(usable_buffer(input)).get()});
            }
            if (Internals::of(device).reference) {
                run_checked({op, types, type}, inputs, places, output);
            } else {
                backend_of(device).run_once({op, types, type}, places, {buffer_of(output).get()});
            }
        }
        return output;
    });
}

}  // namespace tandem
