#include "fork.hpp"

#include "fail.hpp"
#include "os.hpp"

namespace tandem {
namespace {

std::atomic<std::uint32_t> generation = 1;

[[maybe_unused]] const bool is_watching = (os::call_in_forked_children([] { ++generation; }), true);

}  // namespace

std::uint32_t process_generation() { return generation.load(std::memory_order_relaxed); }

bool FirstUse::was_before_fork() {
    if (generation_ == 0) {
        generation_ = process_generation();
    }
    return generation_ != process_generation();
}

void LockUsers::enter() {
    constexpr std::uint64_t count_bits = 0xffffffff;
    const std::uint64_t nobody = std::uint64_t{process_generation()} << 32;
    std::uint64_t state = state_;
    do {
        if ((state & ~count_bits) != nobody && (state & count_bits) != 0) {
            fail(ErrorCode::unsupported,
                 "another thread was using this when the process forked; make it again in the "
                 "child, or start the child without fork");
        }
    } while (!state_.compare_exchange_weak(state, nobody + (state & count_bits) + 1));
}

}  // namespace tandem
