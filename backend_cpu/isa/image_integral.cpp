// The rows of an integral image of u8, in i32.
#include "isa/runs.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

constexpr auto each_lane = std::make_integer_sequence<int, run_words>();

/// Makes running sums within groups of `size` lanes into those of the whole run.
template <int size, int... lanes>
TANDEM_INLINE WordRun running(WordRun x, std::integer_sequence<int, lanes...>) {
    if constexpr (size == run_words) {
        return x;
    } else {
        const WordRun group_before =
            __builtin_shufflevector(x, x, (lanes - lanes % (2 * size) + size - 1)...);
        const WordRun odd_groups{-(lanes / size % 2)...};
        return running<2 * size>(x + (group_before & odd_groups), each_lane);
    }
}

}  // namespace

void accumulate(const Byte* __restrict row, std::int32_t* __restrict sums, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
        sums[i] += row[i];
    }
}

void running_sums(const std::int32_t* terms, std::int32_t* sums, int64_t count) {
    WordRun before{};
    int64_t i = 0;
    for (; i + run_words <= count; i += run_words) {
        const WordRun own = running<1>(read_as<WordRun>(terms + i), each_lane);
        write_at(sums + i, before + own);
        before += own[run_words - 1];
    }
    for (std::int32_t total = before[0]; i < count; ++i) {
        sums[i] = total += terms[i];
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
