// What the compiler makes of a Graph.
#pragma once

#include "devices.hpp"
#include "graph.hpp"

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
    bool allows_coarse_products;

    Request request() const {
        return {op, inputs, output, epilogue, constants, allows_coarse_products};
    }
};

struct Step {
    Task task;
    KernelPtr kernel;
    std::vector<Location> inputs;
    Location output;
    Location workspace{};
    Location fault{};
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
    std::vector<bool> reads_input;
    size_t folded_bytes = 0;
    size_t own_weight_bytes = 0;  ///< Of tables made from weights, which nothing else held before.
    PlanInfo info;
};

/// The size of a graph's constants that are not weights.
size_t folded_bytes_of(const Graph& graph);

/// What a plan is compiled for.
struct Target {
    Device device;
    Device cpu;  ///< For steps that fall back, and as the tuner's reference.
    CompileOptions options;
    /// Otherwise each step fetches its weights, and takes them as it would any input. That suits a
    /// plan that runs once.
    bool packs_weights = true;
};

Task task_of(const Graph& graph, const Node& node, const Target& target);

/// Prepares the kernels and lays out the arena. The graph's first inputs may be KV caches, which
/// its steps update in place.
Schedule schedule(Graph graph, const Target& target, size_t caches = 0);

}  // namespace tandem
