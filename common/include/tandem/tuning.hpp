#pragma once

#include <functional>
#include <string>

namespace tandem {

/// How many variants and launch sizes are timed for each kernel.
enum class TuningMode { off, rapid, normal, exhaustive };

/// What tuning found for one operator with its shapes.
struct TuningResult {
    std::string config_id{};
    std::string choice{};
    double default_ms = 0;
    double tuned_ms = 0;
    int candidates = 0;
    int rejected = 0;  ///< Those that were wrong, failed, or once crashed the compiler.
};

struct TuningProgress {
    int done = 0;
    int total = 0;                         ///< It leaves out what was tuned before.
    const TuningResult* result = nullptr;  ///< Set in the one call after each is done.
};

struct TuningOptions {
    TuningMode mode = TuningMode::off;
    double budget_seconds = 0;  ///< No candidate is started after this. 0 means no limit.

    /// Called between candidates. It returns false to stop, and what is done by then is kept. A
    /// plan holds it, and calls it again whenever it compiles for new shapes.
    std::function<bool(const TuningProgress&)> on_progress{};
};

}  // namespace tandem
