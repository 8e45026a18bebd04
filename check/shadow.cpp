#include "shadow.hpp"

#include <cmath>

namespace tandem {
namespace {

double total_of(const Tensor& x) { return sum(cast(x, DType::f64)).to_vector<double>()[0]; }

}  // namespace

Shadow::Loss Shadow::follow(const Task& task, const Arguments& arguments,
                            std::vector<Tensor> inputs, const Tensor& output) {
    for (size_t i = 0; i < inputs.size(); ++i) {
        const auto twin = twins_.find({arguments.inputs[i].buffer, arguments.inputs[i].offset});
        if (const ConstantPtr exact =
                task.constants[i] ? task.constants[i]->before_cast() : nullptr;
            exact && is_16_bit_float(inputs[i].dtype())) {
            inputs[i] = as(Internals::tensor({exact->type(), output.device(), exact->values()}),
                           DType::f32);
        } else if (twin != twins_.end() && widened(inputs[i].dtype()) == DType::f32 &&
                   twin->second.bytes == task.inputs[i].bytes() &&
                   twin->second.values.shape().count() == inputs[i].shape().count()) {
            inputs[i] = reshape(twin->second.values, inputs[i].shape());
        }
    }
    forget(arguments.output, task.output.bytes());
    if (widened(output.dtype()) != DType::f32 || std::holds_alternative<Bitcast>(task.op) ||
        std::holds_alternative<Custom>(task.op)) {
        return {};
    }

    const Tensor exact = evaluate_in_f32(task.request(), inputs);
    twins_[{arguments.output.buffer, arguments.output.offset}] = {exact, task.output.bytes()};
    const Tensor actual = widened(output);
    const Tensor finite = less(abs(exact), infinity);
    // Masks are huge in both, and would hide everything else.
    const Tensor ordinary = less(abs(exact), 1e18) & less(abs(actual), infinity);
    const Tensor difference = where(ordinary, actual - exact, 0);
    const double lost = total_of(difference * difference);
    return {lost == 0 ? 0 : std::sqrt(lost / total_of(where(ordinary, exact * exact, 0))),
            total_of(finite & equal(abs(actual), infinity)) > 0};
}

void Shadow::forget(Place place, size_t bytes) {
    std::erase_if(twins_, [&](const auto& entry) {
        const auto& [buffer, offset] = entry.first;
        return buffer == place.buffer && offset < place.offset + bytes &&
               place.offset < offset + entry.second.bytes;
    });
}

}  // namespace tandem
