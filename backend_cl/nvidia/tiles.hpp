// The tiles of kernels/nvidia_gemm.cl, and how to choose among them without timing any.
#pragma once

#include "nvidia/tensor_cores.hpp"
#include "operators/gemm_problem.hpp"

namespace tandem::opencl::nvidia {

struct TensorTile {
    Instruction instruction;
    int m;
    int n;
    int warps;
    int stages;
    int resident;   ///< How many work-groups share a multiprocessor, which limits their registers.
    bool overlaps;  ///< One step is still in use as the next starts, so one fewer loads ahead.

    // In nanoseconds on an H100: what a step takes of a busy multiprocessor, and its least latency.
    double step_cost;
    double step_latency;

    std::string name() const;

    /// Whether its work-groups can share a tile, for split-K in one launch.
    bool allows_split_k() const { return m * n <= 128 * 128; }
};

/// How a request's numbers reach the tensor cores.
struct Arithmetic {
    explicit Arithmetic(const Request& request);

    int element_bytes;
    bool tf32x3;  ///< 3xTF32: f32 as three tf32 products.

    int64_t run() const { return 16 / element_bytes; }
    int64_t step() const { return 8 * run(); }
};

struct TensorChoice {
    TensorTile tile;
    int64_t k_per_split;
    int64_t split_k;

    std::string name() const;
    int64_t tiles(const GemmProblem& problem) const;
};

/// From the one with the most local memory.
std::vector<TensorTile> tiles_for(Instruction instruction, const Arithmetic& arithmetic);

/// The device's best instruction first, and within each from the fastest by estimate.
std::vector<TensorChoice> choices_for(const CLContext& context, Instruction best,
                                      const Arithmetic& arithmetic, const GemmProblem& problem);

}  // namespace tandem::opencl::nvidia
