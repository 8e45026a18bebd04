#pragma once

#include "schedule.hpp"

namespace tandem {

/// The launches that each take the place of many of a schedule's steps. Their programs take seconds
/// to build, so that is done only for a schedule that is run again and again, and in the
/// background.
class StepLinker {
public:
    enum class When { in_background, now, never };

    /// The buffers that differ from run to run: the arena, the faults, the inputs and the outputs.
    using Variables = std::vector<Buffer*>;
    static Place place_of(const Schedule& schedule, const Location& location,
                          const Variables& variables);

    StepLinker(Backend& backend, const Schedule& schedule)
        : backend_(backend), schedule_(schedule) {}

    /// Those that a run may use, in the order of their steps.
    std::vector<const LinkedSteps*> links_for_run(When when);

private:
    Links link() const;

    Backend& backend_;
    const Schedule& schedule_;
    std::atomic<int> runs_ = 0;
    Mutex linking_;
    std::optional<Links> links_;
};

}  // namespace tandem
