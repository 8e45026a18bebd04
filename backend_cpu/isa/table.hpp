// The contract between the drivers and the micro-kernels, which are compiled once for each
// instruction set. It is plain structs and pointers only: an inline function that both sides used
// could be kept by the linker in its AVX-512 form. Strides count elements, and no kernel touches
// memory outside the ranges described here.
#pragma once

#include <cstdint>
#include <tandem/dtype.hpp>

#include "ops/kinds.hpp"
#include "ops/sliding.hpp"

namespace tandem::cpu {

using std::int64_t;

struct MapInput {
    const void* data;
    int64_t row_stride;
    bool repeats;  ///< A row is one element, used for every column.
};

/// An elementwise operator on a block of rows. The output may be exactly one of the inputs.
struct Map {
    int64_t rows;
    int64_t columns;
    MapInput inputs[3];
    void* output;
    int64_t output_stride;
    float alpha;
    float beta;
};
using MapFunction = void (*)(const Map&);

/// `count` results of `length` terms each. A result's terms are `term_stride` apart, and results'
/// first terms `result_stride` apart. One of the two strides is 1.
struct Reduction {
    const void* input;
    void* output;
    int64_t output_stride;  ///< 1 unless the terms are contiguous.
    int64_t count;
    int64_t length;
    int64_t term_stride;
    int64_t result_stride;
    int64_t divisor;  ///< For floats only.
};
using ReduceFunction = void (*)(const Reduction&);

/// The start of an epilogue, applied in registers in this order. The pointers may be null, and
/// belong to the first output element of the call.
struct Finish {
    const float* bias;      ///< One value for each column.
    const float* residual;  ///< Laid out as the output is.
    float lowest;
    float highest;
};

/// C (+)= A B over `depth` terms from term `first_term` on.
///
/// B is packed as panels of `gemm_columns` columns, each [all terms][its columns]. The last panel
/// is narrower, and padded with zeros to whole vectors.
///
/// For `integer_gemm`, each element of A and B is a pair of i16 terms, and C is i32.
struct GemmBlock {
    const float* a;  ///< The block's first row, at `first_term`.
    int64_t a_stride;
    const float* b;  ///< The start of the block's first panel.
    float* c;
    int64_t c_stride;
    int64_t rows;
    int64_t columns;
    int64_t first_term;  ///< C is overwritten if this is 0, and added to otherwise.
    int64_t depth;
    int64_t all_terms;
    Finish finish;  ///< Applied by the block that has the last term, to floats only.
    bool to_float;  ///< That block stores integer sums as f32.
};

/// Columns [first_x, last_x) of output row y of one channels-last image. Each channel is alone.
struct Stencil {
    const Sliding* geometry;
    const void* image;
    void* output;  ///< The pixel at first_x.
    int64_t y;
    int64_t first_x;
    int64_t last_x;
    const float* weights;  ///< Depthwise convolution: [kernel y][kernel x][channel].
    Finish finish;         ///< Depthwise convolution.
    bool count_padding;    ///< Average pooling.
};
using StencilFunction = void (*)(const Stencil&);

/// Contiguous rows for a Norm. The scale and the bias may be null.
struct NormRows {
    const float* input;
    float* output;
    const float* scale;
    const float* bias;
    int64_t rows;
    int64_t length;
    float epsilon;
    bool centred;
};

/// `count` rows of a Resample's output, each from `taps` of the input's `length` rows.
struct Resampling {
    const float* input;
    float* output;
    const int64_t* indices;
    const float* weights;
    int64_t count;
    int64_t taps;
    int64_t length;
    int64_t columns;
};

/// target[column][row] = source[row][column], for elements of four bytes.
struct Transposition {
    const void* source;
    int64_t source_stride;
    void* target;
    int64_t target_stride;
    int64_t rows;
    int64_t columns;
};

/// One instruction set's kernels. A look-up gives null for a type outside the operator's domain.
struct IsaTable {
    const char* name;
    int lanes;  ///< Floats in a vector.
    int gemm_rows;
    int gemm_columns;

    MapFunction (*unary)(UnaryKind, DType);
    MapFunction (*binary)(BinaryKind, DType);
    MapFunction (*where)(DType bits);
    MapFunction (*cast)(DType from, DType to);
    MapFunction (*quantize)(DType to);
    MapFunction (*dequantize)(DType from);
    ReduceFunction (*reduce)(ReduceKind, DType);
    StencilFunction (*pool)(PoolKind, DType);

    StencilFunction depthwise;
    void (*gemm)(const GemmBlock&);
    void (*integer_gemm)(const GemmBlock&);
    void (*softmax)(const float* input, float* output, int64_t rows, int64_t length, bool log);
    void (*normalise)(const NormRows&);
    void (*resample)(const Resampling&);
    void (*transpose)(const Transposition&);
};

namespace sse2 {
extern const IsaTable table;
}
namespace avx2 {
extern const IsaTable table;
}
namespace avx512 {
extern const IsaTable table;
}
namespace neon {
extern const IsaTable table;
}

}  // namespace tandem::cpu
