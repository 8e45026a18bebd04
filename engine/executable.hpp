#pragma once

#include "arena_pool.hpp"
#include "coverage.hpp"
#include "schedule.hpp"
#include "tensor_memory.hpp"

namespace tandem {

/// Runs each step in an executable's stead, to time or check it.
using StepRunner = std::function<void(const Step&, const StepInfo&, const Arguments&)>;

/// What is special about one run.
struct RunSettings {
    StepRunner runner{};
    /// If they have the outputs' types, the results are those of them that can be written in place.
    std::span<const Tensor> offered{};
    const RunOptions* options = nullptr;
    size_t bytes_held = 0;         ///< By the earlier stages of the run.
    Coverage* coverage = nullptr;  ///< Is filled in, unless the model has been walked before.
    /// Is given the outputs once every step has been started, and before the run waits for any.
    std::function<void(const std::vector<Tensor>&)> meanwhile{};
    /// Is told of each stage before it runs, and whether it is in a loop's body.
    std::function<void(const PlanInfo&, bool)> observer{};
    bool is_in_loop = false;
};

/// Runs a Schedule, from any number of threads.
class Executable {
public:
    Executable(Device device, Schedule schedule)
        : device_(std::move(device)), schedule_(std::move(schedule)) {}

    const PlanInfo& info() const { return schedule_.info; }

    /// Of the constants that it alone keeps in memory.
    size_t own_bytes() const { return schedule_.folded_bytes + schedule_.own_weight_bytes; }

    bool reads(size_t input) const { return schedule_.reads_input[input]; }

    /// The inputs have the graph's types. One that it does not read may be empty.
    std::vector<Tensor> run(std::span<const Tensor> inputs, ArenaPool& arenas,
                            const RunSettings& settings) const;

    /// Throws if a run would pass its limit.
    void check_memory(const RunSettings& settings) const;

private:
    std::vector<Tensor> make_outputs(std::span<const Tensor> inputs,
                                     std::span<const Tensor> offered) const;
    BufferPtr take_faults() const;
    void report_faults(BufferPtr faults) const;

    Device device_;
    Schedule schedule_;
    mutable Mutex mutex_;
    mutable std::vector<BufferPtr> idle_faults_;  ///< Each has a zero for every check.
};

}  // namespace tandem
