#pragma once

#include "fork.hpp"
#include "graph/arena.hpp"
#include "graph/coverage.hpp"
#include "graph/graph.hpp"

namespace tandem {

/// Where a step finds a tensor.
struct Location {
    enum class Kind { unused, arena, input, output, constant, streamed, fault };

    Kind kind = Kind::unused;
    size_t index = 0;  ///< For the arena, the offset in bytes.
};

/// What a step computes: a Request that owns its parts.
struct Task {
    Op op;
    Epilogue epilogue;
    std::vector<TensorType> inputs;
    std::vector<ConstantPtr> constants;
    TensorType output;
    bool allows_tf32;

    Request request() const { return {op, inputs, output, epilogue, constants, allows_tf32}; }
};

struct Step {
    Task task;
    KernelPtr kernel;
    std::vector<Location> inputs;
    Location output;
    Location workspace{};
    Location fault{};
};

/// Runs each step in an executable's stead, to time or check it.
using StepRunner = std::function<void(const Step&, const StepInfo&, const Arguments&)>;

/// What is special about one run.
struct RunSettings {
    StepRunner runner{};
    /// If they have the outputs' types, the results are those of them that can be written in place.
    std::span<const Tensor> offered{};
    const RunOptions* options = nullptr;
    size_t bytes_held = 0;         ///< By the earlier parts of the run.
    Coverage* coverage = nullptr;  ///< Is filled in, unless the model has been walked before.
};

/// A step whose indices are checked as it runs.
struct IndexCheck {
    std::string node;
    int64_t length;
};

/// A graph made ready for one device: a flat list of kernels, and the memory that they share.
struct Schedule {
    std::vector<Step> steps;
    std::vector<BufferPtr> constants;
    std::vector<ConstantPtr> streamed;  ///< These are held only while a step reads them.
    std::vector<IndexCheck> checks;
    PlanInfo info;
};

/// What a plan is compiled for.
struct Target {
    Device device;
    Device cpu;  ///< For steps that fall back, and as the tuner's reference.
    CompileOptions options;
    /// Otherwise each step fetches its weights, and takes them as it would any input. That suits a
    /// plan that runs once.
    bool packs_weights = true;
};

/// Prepares the kernels and lays out the arena.
Schedule schedule(Graph graph, const Target& target);

/// Runs a Schedule, from any number of threads.
class Executable {
public:
    Executable(Device device, Schedule schedule)
        : device_(std::move(device)), schedule_(std::move(schedule)) {}

    const PlanInfo& info() const { return schedule_.info; }

    /// The inputs have the graph's types.
    std::vector<Tensor> run(std::span<const Tensor> inputs, ArenaPool& arenas,
                            const RunSettings& settings) const;

private:
    void check_memory(const RunSettings& settings) const;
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
