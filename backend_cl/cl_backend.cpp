#include "cl_device.hpp"
#include "fusion/fusion.hpp"
#include "runtime/discovery.hpp"

namespace tandem::opencl {
namespace {

std::string id_of(size_t index) { return fmt::format("opencl:{}", index); }

std::shared_ptr<Backend> adopt_handles(const CLHandles& handles, const Opening& opening) {
    const CLDeviceOptions options = CLDeviceOptions::query(handles.device);
    if (const auto refusal = options.refusal()) {
        fail(ErrorCode::device_unavailable, "{} cannot be used: {}", options.name, *refusal);
    }
    return std::make_shared<CLBackend>(handles, options, "opencl:adopted", opening);
}

}  // namespace

CLBackend::CLBackend(const CLHandles& handles, const CLDeviceOptions& options, std::string id,
                     const Opening& opening)
    : context_(*this, handles, options, opening.cache_folder),
      allocator_(std::make_shared<CLAllocator>(context_.context, context_.device,
                                               context_.queue.handle, options)),
      first_contact_(context_, opening.open_reference, opening.is_named),
      tuner_(context_, first_contact_,
             opening.tuning_file.empty() ? below(opening.cache_folder, "tuning.json")
                                         : opening.tuning_file,
             !opening.tuning_file.empty()),
      info_(options.describe(std::move(id))) {
    info_.warnings = opening.warnings;
    const TuningFile& file = tuner_.file();
    if (file.damage()) {
        info_.warnings.push_back(
            fmt::format("{}; it is left as it is, and not used", file.damage()->what()));
    }
    info_.tuning_file = file.path();
    first_contact_.greet();
}

// A driver may crash if the process ends while its threads are still working.
CLBackend::~CLBackend() { context_.queue.handle.finish(); }

BufferPtr CLBackend::allocate(size_t bytes) { return allocator_->allocate(bytes, true); }

BufferPtr CLBackend::adopt(const HostBufferPtr& constant, DType /*dtype*/) {
    BufferPtr buffer = allocator_->allocate(constant->bytes().size(), false);
    buffer->write(0, constant->bytes());
    return buffer;
}

BufferPtr CLBackend::adopt(cl_mem memory, size_t bytes) {
    require(memory != nullptr, "the cl_mem is null");
    const cl::Buffer buffer(memory, true);
    require(ask<cl::Context>(buffer, CL_MEM_CONTEXT)() == context_.context(),
            "the cl_mem belongs to another context");
    require(ask<cl_mem_object_type>(buffer, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER,
            "the cl_mem is not a buffer");
    const auto size = ask<size_t>(buffer, CL_MEM_SIZE);
    require(size >= bytes, "the cl_mem has {} bytes, but the tensor needs {}", size, bytes);
    void* host = nullptr;
    check(clGetMemObjectInfo(memory, CL_MEM_HOST_PTR, sizeof(host), static_cast<void*>(&host),
                             nullptr),
          "describe a buffer");
    require(reinterpret_cast<std::uintptr_t>(host) % 32 == 0,
            "the cl_mem's host memory must be aligned to 32 bytes");
    return std::make_shared<CLBuffer>(allocator_, CLMemory{buffer});
}

void CLBackend::fuse(Graph& graph, size_t caches) const {
    delay_widenings(graph);
    fuse_cached_attention(context_, graph, caches);
    fuse_excitations(graph);
    fuse_loops(context_, graph);
}

bool CLBackend::gains_by_conv_pair(int64_t k, const SlidingWindow& depthwise) const {
    return conv_pair_wins(context_, k, depthwise);
}

void CLBackend::precompile(std::span<const Request> requests, const TuningOptions& tuning,
                           Backend& reference) {
    if (tuning.mode == TuningMode::off) {
        tuner_.require_named_file();
    } else {
        tuner_.tune(requests, tuning, reference);
        forget_kernels();
    }
    tuner_.build_programs(requests);
}

KernelPtr CLBackend::prepare(const Request& request) { return tuner_.prepare(request); }

std::unique_ptr<Timer> CLBackend::make_timer() {
    if (!context_.tuning.true_event_times) {
        return Backend::make_timer();
    }
    return std::make_unique<CLTimer>(context_.context, context_.device, context_.queue);
}

void CLBackend::finish() { context_.queue.finish(); }

DeviceList list_devices() {
    DeviceList list;
    for (const FoundDevice& found : discover_devices(list.notes)) {
        list.devices.push_back(found.options.describe(id_of(list.devices.size())));
    }
    return list;
}

std::shared_ptr<Backend> open_backend(size_t index, const Opening& opening) {
    std::vector<std::string> notes;
    const std::vector<FoundDevice> found = discover_devices(notes);
    if (index >= found.size()) {
        fail(ErrorCode::device_unavailable, "the device {} has gone", id_of(index));
    }
    return std::make_shared<CLBackend>(CLHandles{found[index].device}, found[index].options,
                                       id_of(index), opening);
}

std::shared_ptr<Backend> adopt_backend(cl_command_queue queue, const Opening& opening) {
    require(queue != nullptr, "the cl_command_queue is null");
    const cl::CommandQueue held(queue, true);
    require((ask<cl_command_queue_properties>(held, CL_QUEUE_PROPERTIES) &
             CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
            "the queue must run in order");
    return adopt_handles(
        {ask<cl::Device>(held, CL_QUEUE_DEVICE), ask<cl::Context>(held, CL_QUEUE_CONTEXT), held},
        opening);
}

std::shared_ptr<Backend> adopt_backend(cl_context context, cl_device_id device,
                                       const Opening& opening) {
    require(context != nullptr && device != nullptr, "the cl_context or the cl_device_id is null");
    return adopt_handles({device_from(device), cl::Context(context, true)}, opening);
}

}  // namespace tandem::opencl
