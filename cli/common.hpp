#pragma once

#include <chrono>

#include "options.hpp"

namespace tandem::cli {

[[noreturn]] inline void refuse(const std::string& message) {
    throw Error(ErrorCode::invalid_argument, message);
}

/// Opens --device, and prints its warnings.
Device open_device(const Options& options);

/// The same, but the CPU must be asked for by name: a pass there says nothing about a GPU.
Device open_device_under_test(const Options& options);

template <class Body>
double milliseconds_of(Body body) {
    const auto start = std::chrono::steady_clock::now();
    body();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
}

}  // namespace tandem::cli
