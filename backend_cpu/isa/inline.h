#pragma once

#include <cstdint>

#define TANDEM_INLINE inline __attribute__((always_inline))
#define TANDEM_UNROLL _Pragma("GCC unroll 32")
#define TANDEM_FOR(index, count) \
    TANDEM_UNROLL                \
    for (int index = 0; (index) < (count); ++(index))

/// The next loop's steps are independent, so it is vectorised with no test for overlap.
#if defined(__clang__)
#define TANDEM_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TANDEM_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace tandem::cpu::TANDEM_ISA {

TANDEM_INLINE std::int64_t smaller(std::int64_t a, std::int64_t b) { return a < b ? a : b; }

}  // namespace tandem::cpu::TANDEM_ISA
