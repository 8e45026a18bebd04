#pragma once

#include <vector>

#include "runtime/gpu_target.hpp"

namespace tandem::opencl {

/// The parameters of kernels/gemm.cl.
struct GemmTile {
    int m;  ///< A work-group's rows, columns and K.
    int n;
    int k;
    int item_m;  ///< A work-item's rows and columns, in multiples of 4.
    int item_n;
    double speed = 1;     ///< On a full device, beside the other tiles of its list.
    double fixed_k = 32;  ///< What a work-group's start and its stores cost, as a length of K.
    /// How many work-groups a compute unit has registers for, or 0 if that is not known. A
    /// convolution's addresses take more of them.
    int resident = 0;
    int resident_convolving = 0;

    int items() const { return m / item_m * (n / item_n); }
    size_t local_bytes() const { return sizeof(float) * 2 * k * (m + 4 + n + 4); }
};

/// What to do on a device when nothing has been timed on it. The defaults are safe anywhere.
struct StaticTuning {
    size_t group_items = 64;  ///< For kernels that take any work-group size.
    int busy_items = 128;     ///< How many GEMM work-items a compute unit needs to reach its speed.
    std::vector<GemmTile> gemm_tiles{};
    int packed_accumulators = 64;         ///< The most in a work-item whose products are packed.
    std::vector<GemmTile> image_tiles{};  ///< For kernels/image_gemm.cl, if the device suits it.
    int gemv_rows = 4;    ///< Up to this many rows, a product is done one row at a time.
    int conv_pair_k = 0;  ///< The most input channels for which kernels/conv_pair.cl wins.
    size_t launch_work = size_t{1} << 31;  ///< The most multiply-adds in a launch, for watchdogs.
    bool parallel_builds = false;
    bool true_event_times = true;
    bool has_fma = true;  ///< In hardware. First contact finds this out, unless it is off.
};

/// The entry for the model, or else its architecture, or else its vendor, or else a safe default.
StaticTuning static_tuning(const GPUTarget& target);

}  // namespace tandem::opencl
