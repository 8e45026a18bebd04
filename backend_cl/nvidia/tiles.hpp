// The tiles of kernels/nvidia_gemm.cl, and how to choose among them without timing any.
#pragma once

#include "nvidia/tensor_cores.hpp"
#include "operators/gemm_problem.hpp"

namespace tandem::opencl::nvidia {

struct Tile {
    Instruction instruction;
    int m;
    int n;
    int warps;
    int stages;
    int resident;   ///< How many groups share a multiprocessor, which limits their registers.
    bool overlaps;  ///< One step is still in use as the next starts, so one fewer loads ahead.

    // In nanoseconds on an H100: what a step takes of a busy multiprocessor, and its least latency.
    double step_cost;
    double step_latency;

    std::string name() const;

    /// Whether its groups can share a tile, and add up their parts in the same launch.
    bool joins() const { return m * n <= 128 * 128; }
};

/// How a request's numbers reach the tensor cores.
struct Arithmetic {
    explicit Arithmetic(const Request& request);

    int term_bytes;
    bool split;  ///< f32 as three tf32 products.

    int64_t run() const { return 16 / term_bytes; }
    int64_t step() const { return 8 * run(); }
};

struct Choice {
    Tile tile;
    int64_t part_terms;
    int64_t parts;

    std::string name() const;
    int64_t tiles(const GemmProblem& problem) const;
};

/// From the one with the most local memory.
std::vector<Tile> tiles_for(Instruction instruction, const Arithmetic& arithmetic);

/// The device's best instruction first, and within each from the fastest by estimate.
std::vector<Choice> choices_for(const CLContext& context, Instruction best,
                                const Arithmetic& arithmetic, const GemmProblem& problem);

}  // namespace tandem::opencl::nvidia
