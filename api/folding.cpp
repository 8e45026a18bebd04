#include "folding.hpp"

#include <utility>

#include "limits.hpp"

namespace tandem {
namespace {

thread_local FoldingLimit* current_limit = nullptr;

}  // namespace

void check_folded(const Device& device, const TensorType& type) {
    if (!Internals::of(device).folds) {
        return;
    }
    if (type.bytes() > limits::folded_bytes) {
        fail(ErrorCode::unsupported,
             "it would make a constant of {}, and the limit for those is {} bytes", type,
             limits::folded_bytes);
    }
    FoldingLimit::check(type.bytes());
}

FoldingLimit::FoldingLimit(size_t limit, size_t held)
    : limit_(limit),
      used_(std::make_shared<std::atomic<size_t>>(held)),
      outer_(std::exchange(current_limit, limit > 0 ? this : nullptr)) {}

FoldingLimit::~FoldingLimit() { current_limit = outer_; }

void FoldingLimit::check(size_t bytes) {
    if (current_limit != nullptr) {
        limits::check_memory(*current_limit->used_ + bytes, current_limit->limit_);
    }
}

BufferPtr FoldingLimit::allocate(Backend& host, size_t bytes) {
    check(bytes);
    BufferPtr buffer = host.allocate(bytes);
    if (current_limit == nullptr) {
        return buffer;
    }
    *current_limit->used_ += bytes;
    return {buffer.get(), [buffer, used = current_limit->used_, bytes](Buffer*) mutable {
                *used -= bytes;
                buffer.reset();
            }};
}

}  // namespace tandem
