// Making tensors, and reaching the memory behind them.
#pragma once

#include "devices.hpp"

namespace tandem {

inline bool is_traced(const Tensor& tensor) { return Internals::of(tensor).tracer != nullptr; }

Tensor allocate_tensor(const Device& device, const TensorType& type);

/// A tensor of rank 0. Throws if the type cannot hold the value.
Tensor scalar_tensor(const Device& device, DType dtype, Scalar value);

/// A tensor whose values exist only once they are needed.
Tensor tensor_of(const Device& host, const ConstantPtr& constant);

/// The values of a tensor on a CPU device, which must not change while the result is in use.
ConstantPtr constant_of(const Tensor& tensor, Constant::Origin origin = Constant::Origin::folded);

/// A tensor's memory. Throws for a traced tensor, which has none.
BufferPtr buffer_of(const Tensor& tensor);

/// The memory of a tensor on a CPU device.
HostBufferPtr host_buffer_of(const Tensor& tensor);

/// The same, at an address that kernels may use: a part of a model's bytes may need an aligned
/// copy.
BufferPtr usable_buffer(const Tensor& tensor);

std::vector<TensorType> types_of(std::span<const Tensor> tensors);

bool overlap(const Tensor& a, const Tensor& b);

/// Both have one type, and may be on any devices.
void copy_into(const Tensor& source, const Tensor& target);

/// A copy with memory of its own.
Tensor copy_of(const Tensor& tensor, const Device& device);

}  // namespace tandem
