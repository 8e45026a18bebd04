// An eager call: infer, prepare, allocate, run.
#include <algorithm>

#include "graph/tracer.hpp"

namespace tandem {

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
            backend_of(device).run_once({op, types, type}, places, {buffer_of(output).get()});
        }
        return output;
    });
}

}  // namespace tandem
