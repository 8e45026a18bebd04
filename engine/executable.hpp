#pragma once

#include "arena_pool.hpp"
#include "coverage.hpp"
#include "schedule.hpp"
#include "step_linker.hpp"
#include "tensor_memory.hpp"

namespace tandem {

/// Comes between an executable and its steps, to time or check them.
struct StepRunner {
    /// Runs each step in the executable's stead.
    std::function<void(const Step&, const StepInfo&, const Arguments&)> run{};
    /// If some steps are linked, this is then given an output from a run that launches each step
    /// alone, and the same from one that does not.
    std::function<void(const Tensor&, const Tensor&)> compare_linked{};
};

/// What is special about one run.
struct RunSettings {
    StepRunner runner{};
    /// Is told the outputs' types. If it gives tensors of those, the results are those of them that
    /// can be written in place.
    std::function<std::span<const Tensor>(const std::vector<TensorType>&)> offer{};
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
        : device_(std::move(device)),
          schedule_(std::move(schedule)),
          linker_(backend_of(device_), schedule_) {}

    const PlanInfo& info() const { return schedule_.info; }

    /// The same once its steps have been linked, which this waits for.
    PlanInfo linked_info() const;

    /// Of the constants that it alone keeps in memory.
    size_t own_bytes() const { return schedule_.folded_bytes + schedule_.own_weight_bytes; }

    bool reads(size_t input) const { return schedule_.reads_input[input]; }

    /// The inputs have the graph's types. One that it does not read may be empty.
    std::vector<Tensor> run(std::span<const Tensor> inputs, ArenaPool& arenas,
                            const RunSettings& settings) const;

    /// Throws if a run would pass its limit.
    void check_memory(const RunSettings& settings) const;

private:
    using Variables = StepLinker::Variables;

    void run_steps(const Variables& variables, StepLinker::When linking,
                   const RunSettings& settings) const;
    void compare_linked(Variables variables, const RunSettings& settings) const;
    std::vector<Tensor> make_outputs(std::span<const Tensor> inputs,
                                     std::span<const Tensor> offered) const;
    BufferPtr take_faults() const;
    void report_faults(BufferPtr faults) const;

    Device device_;
    Schedule schedule_;
    mutable StepLinker linker_;
    mutable Mutex mutex_;
    mutable std::vector<BufferPtr> idle_faults_;  ///< Each has a zero for every check.
};

}  // namespace tandem
