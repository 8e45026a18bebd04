// The functions of <tandem/opencl.hpp>, and the others that only an OpenCL device gives a meaning.
#include "cl_device.hpp"
#include "dispatch.hpp"

// After the backend's headers, which ask for a later OpenCL version than this one's default.
#include <tandem/opencl.hpp>

#include "device_options.hpp"

namespace tandem {
namespace {

opencl::CLBackend& opencl_backend(const Device& device) {
    auto* backend = dynamic_cast<opencl::CLBackend*>(&backend_of(device));
    require(backend != nullptr, "the device {} is not an OpenCL device", device.info().id);
    return *backend;
}

}  // namespace

std::vector<DeviceVerdict> Device::verdicts() const {
    return is_host(*this) ? std::vector<DeviceVerdict>()
                          : opencl_backend(*this).context().verdicts.all();
}

Tensor Tensor::map() const {
    const BufferPtr buffer = buffer_of(*this);
    if (is_host(device())) {
        return *this;
    }
    return Internals::tensor(
        {type(), cpu_beside(device()),
         opencl::CLBuffer::map(std::static_pointer_cast<opencl::CLBuffer>(buffer),
                               type().bytes())});
}

Tensor run_kernel(const std::shared_ptr<const ICLKernel>& kernel,
                  const std::vector<Tensor>& inputs) {
    require(kernel != nullptr && !inputs.empty(),
            "run_kernel: it needs a kernel and at least one input");
    return dispatch(Custom{kernel, kernel->name()}, inputs);
}

cl_context cl_context_of(const Device& device) {
    return opencl_backend(device).context().context();
}

cl_device_id cl_device_of(const Device& device) {
    return opencl_backend(device).context().device();
}

cl_command_queue cl_queue_of(const Device& device) {
    return opencl_backend(device).context().queue.handle();
}

cl_mem cl_mem_of(const Tensor& tensor) {
    opencl_backend(tensor.device());
    return static_cast<const opencl::CLBuffer&>(*buffer_of(tensor)).bound().handle();
}

Device adopt_context(cl_context context, cl_device_id device, const DeviceOptions& options) {
    const DeviceOptions settled = with_environment(options);
    return device_on(opencl::adopt_backend(context, device, opening_for(settled)), settled);
}

Device adopt_queue(cl_command_queue queue, const DeviceOptions& options) {
    const DeviceOptions settled = with_environment(options);
    return device_on(opencl::adopt_backend(queue, opening_for(settled)), settled);
}

Tensor adopt_buffer(const Device& device, cl_mem buffer, const TensorType& type) {
    return Internals::tensor({type, device, opencl_backend(device).adopt(buffer, type.bytes())});
}

}  // namespace tandem
