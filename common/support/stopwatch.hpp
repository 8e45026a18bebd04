#pragma once

#include <chrono>

namespace tandem {

/// Gives the seconds since any fixed moment.
using Clock = double (*)();

inline double host_clock() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

/// The time since it was made.
class Stopwatch {
public:
    explicit Stopwatch(Clock clock = host_clock) : clock_(clock), start_(clock()) {}

    double seconds() const { return clock_() - start_; }

private:
    Clock clock_;
    double start_;
};

}  // namespace tandem
