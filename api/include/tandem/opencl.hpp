// Kernels of your own, and sharing OpenCL objects with other code.
#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include <tandem/kernel.hpp>
#include <tandem/tensor.hpp>

namespace tandem {

/// Applies your operator as any other is: at once on the inputs' device, or into a trace.
TANDEM_API Tensor run_kernel(const std::shared_ptr<const ICLKernel>& kernel,
                             const std::vector<Tensor>& inputs);

// These handles are borrowed, and are valid while the Device or the Tensor is. They throw for the
// CPU backend. Work that you put on the queue runs in order with Tandem's.
TANDEM_API cl_context cl_context_of(const Device& device);
TANDEM_API cl_device_id cl_device_of(const Device& device);
TANDEM_API cl_command_queue cl_queue_of(const Device& device);

/// The elements start at offset 0. Once the tensor has gone, the buffer may be given to another.
TANDEM_API cl_mem cl_mem_of(const Tensor& tensor);

// These retain the handles, which must come from the OpenCL library that Tandem opens.

/// A device in an existing context, with a queue of its own.
TANDEM_API Device adopt_context(cl_context context, cl_device_id device,
                                const DeviceOptions& options = {});

/// A device that works on an existing in-order queue.
TANDEM_API Device adopt_queue(cl_command_queue queue, const DeviceOptions& options = {});

/// A tensor over the start of a buffer of the device's context, with no copy.
TANDEM_API Tensor adopt_buffer(const Device& device, cl_mem buffer, const TensorType& type);

}  // namespace tandem
