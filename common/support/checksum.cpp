#include "checksum.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

namespace tandem {

std::uint64_t checksum_of(std::span<const std::byte> bytes) {
    using Words = std::array<std::uint64_t, 8>;
    Words sums{};
    const auto add = [&](const std::byte* words) __attribute__((always_inline)) {
#pragma GCC unroll 8  // It keeps the sums in registers.
        for (size_t i = 0; i < sums.size(); ++i) {
            std::uint64_t word = 0;
            std::memcpy(&word, words + i * sizeof(word), sizeof(word));
            sums[i] = mixed(sums[i], word);
        }
    };
    for (; bytes.size() >= sizeof(Words); bytes = bytes.subspan(sizeof(Words))) {
        add(bytes.data());
    }
    std::array<std::byte, sizeof(Words)> rest{};
    std::ranges::copy(bytes, rest.begin());
    add(rest.data());
    return std::accumulate(sums.begin(), sums.end(), std::uint64_t{0}, mixed);
}

}  // namespace tandem
