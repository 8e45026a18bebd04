// Products by a decoder's weights, which are kept as [n][k] for every number of rows.
#pragma once

#include "operators/cl_simple_kernel.hpp"

namespace tandem::opencl {

/// The parameters of kernels/projection.cl and block_projection.cl.
struct ProjectionTile {
    int64_t items;
    int64_t columns;
    int64_t steps = 2;
    const char* instruction = nullptr;  ///< That of kernels/nvidia_units.h, if it is used.

    std::string name() const;
    bool operator==(const ProjectionTile&) const = default;
};

/// A request's operator, which may be a BlockMatMul alone.
Projection projection_of(const Request& request);

/// For a few rows, from the fastest by estimate.
std::vector<ProjectionTile> projection_tiles(const CLContext& context, const Request& request);
KernelPtr projection_kernel(CLContext& context, const Request& request, const ProjectionTile& tile);

/// Defines what kernels/blocks.h needs. The inputs are those of the operator.
void define_blocks(CLProgram& program, const BlockMatMul& op, TensorTypes inputs);

/// For many rows: a GEMM, on weights that are widened a slab at a time.
KernelPtr widening_gemm(CLContext& context, const Request& request, const BlockMatMul& op);

}  // namespace tandem::opencl
