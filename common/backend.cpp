#include "backend.hpp"

namespace tandem {

void Backend::run_once(const Request& request, std::span<const Place> inputs, Place output) {
    run_once(*prepare(request), inputs, output);
}

void Backend::run_once(const Kernel& kernel, std::span<const Place> inputs, Place output) {
    const size_t bytes = kernel.workspace_bytes();
    const BufferPtr workspace = bytes > 0 ? allocate(bytes) : nullptr;
    kernel.run({inputs, output, {workspace.get()}});
}

}  // namespace tandem
