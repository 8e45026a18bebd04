// Each driver turns a request into a Kernel that spreads micro-kernels over the threads.
#pragma once

#include <algorithm>

#include "backend.hpp"
#include "broadcast.hpp"
#include "copy_regions.hpp"
#include "isa/table.hpp"
#include "machine.hpp"
#include "threads.hpp"

namespace tandem::cpu {

/// What a driver works with. The backend outlives its kernels.
struct Context {
    Backend& backend;
    const IsaTable& isa;
    const Threads& threads;
    const Caches& caches;
    CpuFeature feature;  ///< The highest in use.

    /// The best one for A and B of these types. It is that for f32 if no unit takes their floats.
    const GemmMicroKernel& micro_kernel(DType a = DType::f32, DType b = DType::f32) const;

    bool multiplies_natively(DType floats) const {
        return micro_kernel(floats, floats).packed == floats;
    }
};

template <class T = std::byte>
T* address(Place place) {
    return reinterpret_cast<T*>(static_cast<HostBuffer*>(place.buffer)->data() + place.offset);
}

/// The input that is `offset` past the start of an output's window, or else the nearer end.
inline int64_t input_under(const SlidingAxis& axis, int64_t output, int64_t offset) {
    return std::clamp<int64_t>(output * axis.stride - axis.pad_start + offset, 0, axis.input);
}

/// The first of the outputs for which a tap is inside the image, and their end.
inline std::pair<int64_t, int64_t> outputs_reaching(const SlidingAxis& axis, int64_t tap) {
    const auto first_from = [&](int64_t input) {
        const int64_t distance = std::max<int64_t>(input + axis.pad_start - tap * axis.dilation, 0);
        return std::min(ceil_div(distance, axis.stride), axis.output);
    };
    return {first_from(0), first_from(axis.input)};
}

/// A kernel that needs no workspace, from the function that runs it.
KernelPtr kernel_of(const char* name, std::function<void(const Arguments&)> run);

// The backend finds an operator's driver among these.
KernelPtr prepare_op(const Context&, const Request&, const Reduce&);
KernelPtr prepare_op(const Context&, const Request&, const Softmax&);
KernelPtr prepare_op(const Context&, const Request&, const Norm&);
KernelPtr prepare_op(const Context&, const Request&, const GroupNorm&);
KernelPtr prepare_op(const Context&, const Request&, const Scan&);
KernelPtr prepare_op(const Context&, const Request&, const Resample&);
KernelPtr prepare_op(const Context&, const Request&, const Scatter&);
KernelPtr prepare_op(const Context&, const Request&, const ArgSort&);
KernelPtr prepare_op(const Context&, const Request&, const NonMaxSuppression&);
KernelPtr prepare_op(const Context&, const Request&, const ArgBest&);
KernelPtr prepare_op(const Context&, const Request&, const RoiAlign&);
KernelPtr prepare_op(const Context&, const Request&, const Recurrent&);
KernelPtr prepare_op(const Context&, const Request&, const Fft&);
KernelPtr prepare_op(const Context&, const Request&, const Random&);
KernelPtr prepare_op(const Context&, const Request&, const Attention&);
KernelPtr prepare_op(const Context&, const Request&, const UpdateRows&);
KernelPtr prepare_op(const Context&, const Request&, const Rotary&);
KernelPtr prepare_op(const Context&, const Request&, const BlockMatMul&);
KernelPtr prepare_op(const Context&, const Request&, const Projection&);
KernelPtr prepare_op(const Context&, const Request&, const ConvPair&);

// It chooses among the rest by the request.
KernelPtr prepare_elementwise(const Context& context, const Request& request);
KernelPtr prepare_chain(const Context& context, const Request& request);
KernelPtr prepare_copy(const Context& context, CopyRegions regions, DType dtype);
KernelPtr prepare_gather(const Context& context, const Request& request);
KernelPtr prepare_plain_matmul(const Context& context, const Request& request);
KernelPtr prepare_matmul(const Context& context, const Request& request);
KernelPtr prepare_custom(const Request& request);

/// The same kernel, which reads a large stored table only as far as it is used.
KernelPtr with_paged_table(const Context& context, const Request& request, KernelPtr gather);

bool im2col_wins(const Context& context, const Request& request, const SlidingWindow& conv);
KernelPtr prepare_im2col_conv(const Context& context, const Request& request,
                              const SlidingWindow& conv);

/// These take channels-last images.
KernelPtr prepare_conv(const Context& context, const Request& request,
                       const SlidingWindow& geometry);
KernelPtr prepare_depthwise(const Context& context, const Request& request,
                            const SlidingWindow& geometry);
/// Input 1 holds the weights as the layout has them.
KernelPtr direct_stencil_kernel(const Context& context, const Request& request,
                                const SlidingWindow& geometry, const DirectLayout& layout);
KernelPtr prepare_pool(const Context& context, const Request& request);

}  // namespace tandem::cpu
