#include "backend.hpp"

#include "stopwatch.hpp"

namespace tandem {
namespace {

class HostTimer final : public Timer {
public:
    explicit HostTimer(Backend& backend) : backend_(backend) {}

    double seconds_of(const Kernel& kernel, Arguments arguments) override {
        backend_.finish();
        const Stopwatch stopwatch;
        kernel.run(arguments);
        backend_.finish();
        return stopwatch.seconds();
    }

private:
    Backend& backend_;
};

}  // namespace

std::unique_ptr<Timer> Backend::make_timer() { return std::make_unique<HostTimer>(*this); }

void Backend::for_each(int64_t count, const std::function<void(int64_t)>& body) const {
    for (int64_t i = 0; i < count; ++i) {
        body(i);
    }
}

std::shared_ptr<const Backend::CachedKernel> Backend::kernel_for(const Request& request) {
    const int choices = choices_;
    const auto fits = [&](const CachedKernel& cached) {
        return cached.op == request.op && cached.choices == choices &&
               std::ranges::equal(cached.inputs, request.inputs);
    };
    std::unique_lock lock(cache_in_use_, std::try_to_lock);
    if (auto known = lock ? cache_.find(fits) : nullptr) {
        return known;
    }
    lock = {cache_in_use_, std::defer_lock};
    auto made = std::make_shared<const CachedKernel>(CachedKernel{
        request.op, {request.inputs.begin(), request.inputs.end()}, choices, prepare(request)});
    // A user's kernel may change between calls, and its lifetime is theirs.
    return !std::holds_alternative<Custom>(request.op) && lock.try_lock() ? cache_.add(made) : made;
}

void Backend::run_once(const Request& request, std::span<const Place> inputs, Place output) {
    const auto cached = kernel_for(request);
    const std::optional<int64_t> length =
        request.inputs.empty() ? std::nullopt : checked_length(request.op, request.inputs[0].shape);
    if (!length) {
        return run_once(*cached->kernel, inputs, output);
    }
    std::array<int64_t, 1> bad_index{};
    const BufferPtr fault = allocate(sizeof(bad_index));
    fault->write(0, std::as_bytes(std::span(bad_index)));
    run_once(*cached->kernel, inputs, output, {fault.get()});
    fault->read(0, std::as_writable_bytes(std::span(bad_index)));
    if (bad_index[0] != 0) {
        fail_index(bad_index[0], *length);
    }
}

void Backend::run_once(const Kernel& kernel, std::span<const Place> inputs, Place output,
                       Place fault) {
    const size_t bytes = kernel.workspace_bytes();
    const BufferPtr workspace = bytes > 0 ? allocate(bytes) : nullptr;
    kernel.run({inputs, output, {workspace.get()}, nullptr, fault});
}

}  // namespace tandem
