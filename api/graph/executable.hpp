#pragma once

#include <mutex>

#include "graph/graph.hpp"

namespace tandem {

/// Where a step finds a tensor.
struct Location {
    enum class Kind { unused, arena, input, output, constant };

    Kind kind = Kind::unused;
    size_t index = 0;  ///< For the arena, the offset in bytes.
};

struct Step {
    KernelPtr kernel;
    std::vector<Location> inputs;
    Location output;
    Location workspace;
};

/// A graph made ready for one device: a flat list of kernels, and the memory that they share.
struct Schedule {
    std::vector<Step> steps;
    std::vector<BufferPtr> constants;
    PlanInfo info;
};

/// Prepares the kernels and lays out the arena. It lets go of each constant once that is packed.
Schedule schedule(Graph graph, const Device& device, const CompileOptions& options);

/// Runs a Schedule. Runs that overlap each get an arena of their own.
class Executable {
public:
    Executable(Device device, Schedule schedule);

    const PlanInfo& info() const { return schedule_.info; }

    /// The inputs have the graph's types, and memory that the device can use.
    /// With `profile`, each step is timed alone and added to it.
    std::vector<Tensor> run(std::span<const Tensor> inputs,
                            std::vector<StepProfile>* profile = nullptr) const;

private:
    BufferPtr take_arena() const;

    Device device_;
    Schedule schedule_;
    mutable std::mutex mutex_;
    mutable std::vector<BufferPtr> idle_arenas_;
};

}  // namespace tandem
