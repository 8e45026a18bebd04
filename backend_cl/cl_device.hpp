#pragma once

#include "cl_backend.hpp"
#include "runtime/cl_buffer.hpp"
#include "runtime/exit_watch.hpp"
#include "tuning/cl_tuner.hpp"

namespace tandem::opencl {

/// One OpenCL device with its context and queue.
class CLBackend final : public Backend {
public:
    CLBackend(const CLHandles& handles, const CLDeviceOptions& options, std::string id,
              const Opening& opening);
    ~CLBackend() override;

    const DeviceInfo& info() const override { return info_; }
    BufferPtr allocate(size_t bytes) override;
    BufferPtr adopt(const HostBufferPtr& constant, DType dtype) override;
    void fuse(Graph& graph, size_t caches) const override;
    void precompile(std::span<const Request> requests, const TuningOptions& tuning,
                    Backend& reference) override;
    KernelPtr prepare(const Request& request) override;
    bool can_link() const override { return context_.matrix_unit->can_link() && !context_.debug; }
    Links link(std::span<const KernelCall> calls, std::span<const BufferPtr> variables) override {
        return context_.matrix_unit->link(context_, calls, variables);
    }
    void end_run(std::span<Buffer* const> inputs, std::span<Buffer* const> new_outputs) override {
        allocator_->end_run(inputs, new_outputs);
    }
    int programs_built() const override { return context_.compiler.builds(); }
    std::unique_ptr<Timer> make_timer() override;
    void finish() override;
    bool gains_by_conv_pair(int64_t k, const SlidingWindow& depthwise) const override;
    bool loads_quads() const override { return true; }
    std::optional<int64_t> projection_rows() const override { return context_.tuning.gemv_rows; }

    CLContext& context() { return context_; }
    size_t held_bytes() const { return allocator_->held_bytes(); }

    /// A user's buffer, which is retained. Throws unless it can hold a tensor of this device.
    BufferPtr adopt(cl_mem memory, size_t bytes);

private:
    CLContext context_;
    ExitWatch exit_watch_{context_.queue.handle};
    std::shared_ptr<CLAllocator> allocator_;
    FirstContact first_contact_;
    CLTuner tuner_;
    DeviceInfo info_;
};

/// A backend on a user's queue, with that queue's context and device.
std::shared_ptr<Backend> adopt_backend(cl_command_queue queue, const Opening& opening);

/// The same on a user's context, with a queue of its own.
std::shared_ptr<Backend> adopt_backend(cl_context context, cl_device_id device,
                                       const Opening& opening);

}  // namespace tandem::opencl
