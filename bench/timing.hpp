#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace tandem::bench {

template <class Body>
double milliseconds_of(const Body& body) {
    const auto start = std::chrono::steady_clock::now();
    body();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
}

inline double median_of(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

}  // namespace tandem::bench
