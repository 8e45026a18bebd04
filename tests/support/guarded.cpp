#include "support/guarded.hpp"

#include <algorithm>

#include "os.hpp"

namespace tandem::test {
namespace {

constexpr size_t guard_bytes = 4 * tensor_alignment;

/// A NaN as f32, and an unlikely value as anything else.
std::vector<std::byte> poison(size_t first, size_t bytes) {
    constexpr std::uint8_t pattern[] = {0xd3, 0xa5, 0xc5, 0xff};
    std::vector<std::byte> result(bytes);
    for (size_t i = 0; i < bytes; ++i) {
        result[i] = std::byte{pattern[(first + i) % 4]};
    }
    return result;
}

class GuardedBuffer final : public Buffer {
public:
    GuardedBuffer(Backend& backend, size_t size)
        : inner_(backend.allocate(size + 2 * guard_bytes)), size_(size) {
        inner_->write(0, poison(0, size + 2 * guard_bytes));
    }

    void write(size_t offset, std::span<const std::byte> bytes) override {
        inner_->write(guard_bytes + offset, bytes);
    }
    void read(size_t offset, std::span<std::byte> bytes) const override {
        inner_->read(guard_bytes + offset, bytes);
    }

    static Place unwrap(Place place) {
        const auto* buffer = static_cast<const GuardedBuffer*>(place.buffer);
        return buffer == nullptr ? place : Place{buffer->inner_.get(), guard_bytes + place.offset};
    }

    void check_guards(const Kernel& kernel) const {
        std::vector<std::byte> guard(guard_bytes);
        for (const size_t start : {size_t{0}, guard_bytes + size_}) {
            inner_->read(start, guard);
            if (guard != poison(start, guard_bytes)) {
                fail(ErrorCode::device_failure, "{} wrote {} a buffer", kernel.name(),
                     start == 0 ? "before" : "after");
            }
        }
    }

private:
    BufferPtr inner_;
    size_t size_;
};

class GuardedKernel final : public Kernel {
public:
    explicit GuardedKernel(KernelPtr inner) : inner_(std::move(inner)) {}

    std::string name() const override { return inner_->name(); }
    size_t workspace_bytes() const override { return inner_->workspace_bytes(); }
    int launches() const override { return inner_->launches(); }
    double term_error() const override { return inner_->term_error(); }
    bool reads(size_t input) const override { return inner_->reads(input); }

    void run(const Arguments& arguments) const override {
        std::vector<Place> inputs(arguments.inputs.size());
        std::transform(arguments.inputs.begin(), arguments.inputs.end(), inputs.begin(),
                       GuardedBuffer::unwrap);
        inner_->run({inputs, GuardedBuffer::unwrap(arguments.output),
                     GuardedBuffer::unwrap(arguments.workspace), nullptr,
                     GuardedBuffer::unwrap(arguments.fault)});
        for (const Place& written : {arguments.output, arguments.workspace}) {
            if (written.buffer != nullptr) {
                static_cast<const GuardedBuffer*>(written.buffer)->check_guards(*inner_);
            }
        }
    }

private:
    KernelPtr inner_;
};

class GuardedBackend final : public Backend {
public:
    GuardedBackend(const Device& device, Prepare prepare, Fusing fusing)
        : device_(device), prepare_(std::move(prepare)), fusing_(fusing), info_(device.info()) {
        info_.kind = DeviceKind::opencl_accelerator;  // Its buffers are not plain host memory.
    }

    const DeviceInfo& info() const override { return info_; }
    void finish() override { device_.finish(); }
    bool gains_by_conv_pair(int64_t k, const SlidingWindow& depthwise) const override {
        return fusing_ == Fusing::on && backend_of(device_).gains_by_conv_pair(k, depthwise);
    }

    void fuse(Graph& graph, size_t caches) const override {
        if (fusing_ == Fusing::on) {
            backend_of(device_).fuse(graph, caches);
        }
    }

    BufferPtr allocate(size_t bytes) override {
        if (is_simulated()) {
            // One that is used again would seem initialised.
            static auto* const kept = new std::vector<BufferPtr>;
            return kept->emplace_back(backend_of(device_).allocate(bytes));
        }
        return std::make_shared<GuardedBuffer>(backend_of(device_), bytes);
    }

    BufferPtr adopt(const HostBufferPtr& constant, DType /*dtype*/) override {
        BufferPtr buffer = allocate(constant->bytes().size());
        buffer->write(0, constant->bytes());
        return buffer;
    }

    KernelPtr prepare(const Request& request) override {
        KernelPtr kernel = prepare_ ? prepare_(request) : backend_of(device_).prepare(request);
        return is_simulated() ? std::move(kernel)
                              : std::make_unique<GuardedKernel>(std::move(kernel));
    }

private:
    Device device_;
    Prepare prepare_;
    Fusing fusing_;
    DeviceInfo info_;
};

}  // namespace

bool is_simulated() { return !os::environment("TANDEM_TEST_SIMULATED").empty(); }

Device guarded(const Device& device, Prepare prepare, Fusing fusing) {
    return Internals::device(
        {std::make_shared<GuardedBackend>(device, std::move(prepare), fusing), {}});
}

}  // namespace tandem::test
