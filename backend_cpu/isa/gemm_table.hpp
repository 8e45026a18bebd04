// The part of isa/table.hpp's contract that is for GEMM micro-kernels.
#pragma once

#include <tandem/dtype.hpp>

#include "isa/block_table.hpp"

namespace tandem::cpu {

/// How bytes stand for real numbers. The zero point is a whole number of the type.
struct Quantization {
    DType type;
    float scale;
    float zero;
};

/// A quantised network's residual connection. The product is requantised first, as it would be if
/// it were stored. Then both are dequantised and added, and the sum is raised to `lowest`.
struct QuantizedResidual {
    const std::uint8_t* bytes;  ///< Laid out as the output is.
    Quantization of_bytes;
    Quantization product_in;
    float product_scale;  ///< For dequantising it.
    float lowest;
};

/// The start of an epilogue, applied in registers in this order. The pointers may be null, and
/// belong to the first output element of the call.
struct TileEpilogue {
    const float* bias;      ///< One value for each column.
    const float* residual;  ///< Laid out as the output is.
    int64_t output_stride;
    float lowest;
    float highest;

    // The rest is for micro-kernels with narrower operands than f32.

    /// Integer accumulators become floats, and are first multiplied by this: one value for each
    /// column, or one for all.
    const float* scale = nullptr;
    bool scale_repeats = false;
    const std::uint16_t* bf16_bias = nullptr;
    const std::uint16_t* bf16_residual = nullptr;
    QuantizedResidual quantized_residual{};
    /// With this, the results go there as bf16 or as bytes, and not to C.
    void* narrow_output = nullptr;
    Quantization narrowing{};
};

/// Four bytes of a packed operand: the KR neighbours along K that one lane multiplies at once.
using KGroup = std::uint32_t;

/// C (+)= A B for an m x n block, over the `k` KGroups from `k_begin` on. Strides count KGroups.
///
/// B is packed as panels of NR columns, each [k_total][its columns]. The last panel is narrower,
/// and padded with zeros to whole vectors. Rows of zeros bring K to whole units, and a panel of
/// bytes then has one more row with the i32 sum of each column. C is f32, or for integers i32.
struct GemmBlock {
    const void* a = nullptr;  ///< The block's first row, at `k_begin`.
    int64_t lda = 0;
    const void* b = nullptr;  ///< The start of the block's first panel.
    void* c = nullptr;
    int64_t ldc = 0;
    int64_t m = 0;
    int64_t n = 0;
    int64_t k_begin = 0;  ///< In whole units.
    int64_t k = 0;
    int64_t k_total = 0;
    bool accumulates = false;                ///< Otherwise C is overwritten.
    int a_zero = 0;                          ///< For bytes: this times B's sums is subtracted.
    const TileEpilogue* epilogue = nullptr;  ///< With one, integer results are stored as f32.
    /// The loop order. Each MR rows meet all the panels before the next do, or else each panel
    /// meets all the rows.
    bool rows_first = false;
    /// What a later call will read, to be prefetched meanwhile. It may point anywhere.
    const void* prefetch = nullptr;
    int64_t prefetch_count = 0;  ///< In KGroups.
};

/// The element types of the requests that a micro-kernel takes.
enum class GemmOperands { f32, bf16, any_bytes, bytes_by_i8, i8_by_i8 };

/// A GEMM micro-kernel's descriptor, which is all that the drivers know of it.
struct GemmMicroKernel {
    const char* label;  ///< What a kernel's name has before the instruction set's.
    GemmOperands operands;
    DType packed;  ///< The elements of A as it reads them. B's are the same, but its bytes are i8.
    int mr;        ///< The tile's rows.
    int nr;        ///< Its columns, which are whole vectors.
    int kr;        ///< The elements in a KGroup.
    CpuFeature needs;
    void (*run)(const GemmBlock&);
    int k_unit = 1;  ///< The KGroups that one instruction takes.
    int speed = 1;   ///< In KGroups, over the f32 micro-kernel's.
};

}  // namespace tandem::cpu
