// The part of isa/table.hpp's contract that is for weights that are quantised in blocks.
#pragma once

#include <cstdint>

namespace tandem::cpu {

using std::int64_t;

/// What a processor may have beyond its instruction set. Each includes those before it that go with
/// the same set.
enum class CpuFeature { none, avx_vnni, avx512_vnni, avx512_bf16, amx, neon_dot, neon_i8mm };

/// One value for each column of a panel and each block: [blocks][columns].
struct BlockValues {
    const void* data;
    bool is_bf16;  ///< Otherwise they are f32.
};

/// `BlockTable::columns` rows of a BlockMatMul's weights, transposed so that each is in one lane.
struct BlockPanel {
    const std::uint32_t* codes;  ///< [a row's 32-bit words][columns]
    BlockValues scales;
    BlockValues zeros;         ///< Null for the default.
    const float* code_values;  ///< With 4 bits and no zero points, the value of each code.
    bool has_codebook;         ///< Those are not simply integers.
    int bits;
    int64_t block_size;
    int64_t blocks;
    int64_t columns;  ///< How many of its columns exist.
};

/// What a block of int8 activations needs beside its bytes.
struct ActivationBlock {
    float step;
    float sum;    ///< Of its bytes.
    int initial;  ///< That sum times minus the weights' default zero point.
};

/// Rows of whole blocks. Each 16 bytes are in the order in which shifts and masks bring the codes
/// that they meet out of a word, so that the codes need no shuffle.
struct Int8Rows {
    std::int8_t* bytes;
    ActivationBlock* blocks;
};

struct Int8BlockKernel {
    const char* label;
    CpuFeature needs;
    /// C = A B for m rows.
    void (*run)(const Int8Rows& a, const BlockPanel& b, float* c, int64_t ldc, int64_t m);
};

struct BlockTable {
    int columns;  ///< In a panel. It is whole vectors, and half of the f32 GEMM's NR.

    /// The best first. The last needs nothing.
    const Int8BlockKernel* int8_kernels;

    /// One row of whole blocks, for weights of some bits.
    void (*quantize)(const float* row, int64_t blocks, int64_t block_size, int bits, Int8Rows to);

    /// One row of f32 in whole blocks, times a panel.
    void (*multiply_row)(const float* a, const BlockPanel& b, float* c);

    /// A run of a panel's blocks as f32 rows of whole vectors, `stride` apart.
    void (*widen)(const BlockPanel& b, int64_t first, int64_t count, float* to, int64_t stride);
};

}  // namespace tandem::cpu
