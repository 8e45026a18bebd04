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

void Backend::run_once(const Request& request, std::span<const Place> inputs, Place output) {
    run_once(*prepare(request), inputs, output);
}

void Backend::run_once(const Kernel& kernel, std::span<const Place> inputs, Place output) {
    const size_t bytes = kernel.workspace_bytes();
    const BufferPtr workspace = bytes > 0 ? allocate(bytes) : nullptr;
    kernel.run({inputs, output, {workspace.get()}});
}

}  // namespace tandem
