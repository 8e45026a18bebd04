#pragma once

#include "operators/cl_simple_kernel.hpp"

namespace tandem::opencl {

/// Binds the ATTENTION_PARAMETERS of kernels/attention.h.
class AttentionArguments {
public:
    explicit AttentionArguments(const Request& request);

    /// For some of the columns of the values and the output.
    AttentionArguments with_columns(int64_t first, int64_t count) const;

    /// Defines what that header needs.
    void define(CLProgram& program) const;
    void bind(ArgumentBinder& binder, const Arguments& arguments) const;

    const AttentionGeometry& geometry() const { return g_; }

private:
    Attention op_;
    AttentionGeometry g_;
    DType dtype_;
    cl_int8 sizes_{};
    cl_int4 more_sizes_{};
};

/// A kernel with just those parameters, whose work-groups of `items` take `queries` each.
KernelPtr attention_kernel(CLContext& context, const Request& request, CLProgram program,
                           int queries, int items, double term_error = 0);

/// Whether kernels/attention_decoding.cl takes a request.
bool is_decoding(const AttentionGeometry& g);

/// Whether it can also update the KV cache, and rotate the queries and the new keys.
bool can_update_cache(const CLContext& context, const AttentionGeometry& g);

/// That kernel, for Attention or for the steps of `fuse_cached_attention`. If the last work-group
/// merges, it is one launch, and needs PTX and the queue's counters.
KernelPtr decoding_kernel(CLContext& context, const Request& request, size_t items,
                          bool last_merges);
Variants decoding_variants(CLContext& context, const Request& request);

/// Defines what kernels/rotary.h needs, and gives its LANES.
int64_t define_rotary(CLProgram& program, const Rotary& op);

}  // namespace tandem::opencl
