#pragma once

#include "runtime/cl_buffer.hpp"
#include "runtime/cl_context.hpp"

namespace tandem::opencl {

/// One OpenCL device with its context and queue.
class CLBackend final : public Backend {
public:
    CLBackend(const cl::Device& device, const CLDeviceOptions& options, std::string id);
    ~CLBackend() override;

    const DeviceInfo& info() const override { return info_; }
    BufferPtr allocate(size_t bytes) override;
    BufferPtr adopt(const HostBufferPtr& constant, DType dtype) override;
    KernelPtr prepare(const Request& request) override;
    void finish() override;

    CLContext& context() { return context_; }

private:
    CLContext context_;
    std::shared_ptr<CLAllocator> allocator_;
    DeviceInfo info_;
};

}  // namespace tandem::opencl
