// The way from an operator function to a backend, or to the tracer.
#pragma once

#include "folding.hpp"
#include "tensor_memory.hpp"

namespace tandem {

/// Runs an operator, records it if an input is traced, or defers it if an input is a model's
/// weights.
Tensor dispatch(const Op& op, std::span<const Tensor> inputs);

inline Tensor dispatch(const Op& op, std::initializer_list<Tensor> inputs) {
    return dispatch(op, std::span(inputs.begin(), inputs.size()));
}

/// The tensor itself, or for a traced one its values, which the graph so far is run for.
Tensor value_of(const Tensor& tensor);

/// Runs an operator on a device that was opened with `check`, and throws if its result is wrong.
/// Like the public `check`, it is defined in check/.
void run_checked(const Request& request, std::span<const Tensor> inputs,
                 std::span<const Place> places, const Tensor& output);

}  // namespace tandem
