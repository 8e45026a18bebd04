#include "cl_backend.hpp"

#include "cl_device.hpp"
#include "operators/variants.hpp"
#include "runtime/discovery.hpp"

namespace tandem::opencl {
namespace {

std::string id_of(size_t index) { return fmt::format("opencl:{}", index); }

}  // namespace

CLBackend::CLBackend(const cl::Device& device, const CLDeviceOptions& options, std::string id)
    : context_(*this, device, options),
      allocator_(std::make_shared<CLAllocator>(context_.context, context_.queue, options)),
      info_(options.describe(std::move(id))) {}

// A driver may crash if the process ends while its threads are still working.
CLBackend::~CLBackend() { context_.queue.finish(); }

BufferPtr CLBackend::allocate(size_t bytes) { return allocator_->allocate(bytes, true); }

BufferPtr CLBackend::adopt(const HostBufferPtr& constant, DType /*dtype*/) {
    BufferPtr buffer = allocator_->allocate(constant->bytes().size(), false);
    buffer->write(0, constant->bytes());
    return buffer;
}

KernelPtr CLBackend::prepare(const Request& request) {
    return build_first(variants_for(context_, request));
}

void CLBackend::finish() { check(context_.queue.finish(), "finish its work"); }

DeviceList list_devices() {
    DeviceList list;
    for (const FoundDevice& found : discover_devices(list.notes)) {
        list.devices.push_back(found.options.describe(id_of(list.devices.size())));
    }
    return list;
}

std::shared_ptr<Backend> open_backend(size_t index) {
    std::vector<std::string> notes;
    const std::vector<FoundDevice> found = discover_devices(notes);
    if (index >= found.size()) {
        fail(ErrorCode::device_unavailable, "the device {} has gone", id_of(index));
    }
    return std::make_shared<CLBackend>(found[index].device, found[index].options, id_of(index));
}

}  // namespace tandem::opencl
