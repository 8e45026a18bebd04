// Puts a GEMM's operands into the form that its micro-kernel reads.
#pragma once

#include "gemm.hpp"
#include "pipeline.hpp"

namespace tandem::cpu {

/// How to read `matrices` B matrices from a dense tensor. K is `taps` runs of `run` elements, and
/// element i of a run is at `column * n_stride + i * k_stride + tap` in its matrix.
struct WeightLayout {
    int64_t matrices;
    int64_t taps;
    int64_t run;
    int64_t k_stride;
    int64_t n_stride;
};

/// The kernel that packs a request's operands, once if they are constant, and then runs `gemm`.
KernelPtr with_packed_operands(const Context& context, const Request& request, KernelPtr gemm,
                               const GemmSpec& spec, const WeightLayout& layout);

/// Flipping the sign bit makes an i8 the u8 that is 128 greater, so one loop reads both.
struct ByteReader {
    explicit ByteReader(DType dtype) : flip(dtype == DType::i8 ? 128 : 0) {}

    std::int16_t operator()(std::uint8_t byte, int zero) const {
        return static_cast<std::int16_t>((byte ^ flip) - flip - zero);
    }

    int flip;
};

/// Widens an 8-bit request's input 0 to i16, less its zero point, as runs of `run` values that are
/// each padded to whole pairs.
Pipeline::Slot add_i16_widening(const Context& context, const Request& request, int64_t run,
                                Pipeline& pipeline);

/// Copies a request's input 0, with zeros that bring each run of `run` values to whole KGroups.
Pipeline::Slot add_run_padding(const Context& context, const Request& request, int64_t run,
                               Pipeline& pipeline);

/// Packs B of bf16 or of bytes.
KernelPtr narrow_pack_kernel(const Context& context, DType dtype, const GemmSpec& spec,
                             const WeightLayout& layout);

/// Puts each two rows of bf16 into one row of a panel. It leaves the padding as it is.
void interleave_pairs(const std::uint16_t* source, int64_t stride, int64_t rows, int64_t columns,
                      KGroup* target, int64_t width);

}  // namespace tandem::cpu
