// The contract between the drivers and the micro-kernels, which are compiled once for each
// instruction set. It is plain structs and pointers only: an inline function that both sides used
// could be kept by the linker in its AVX-512 form. Strides count elements, and no kernel touches
// memory outside the ranges described here.
#pragma once

#include <cstdint>
#include <tandem/dtype.hpp>

#include "isa/block_table.hpp"
#include "isa/gemm_table.hpp"
#include "isa/image_table.hpp"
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
    MapInput inputs[4];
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

inline constexpr int winograd_outputs = 4;  ///< Along each side of a tile.
inline constexpr int winograd_points = winograd_outputs + 2;

/// After the planes of products come those of winograd_guard.hpp.
inline constexpr int winograd_floor_plane = winograd_points * winograd_points;
inline constexpr int winograd_energy_plane = winograd_floor_plane + 1;

/// Some channels of a run of a convolution's tiles, in their transformed planes.
struct WinogradTiles {
    const SlidingWindow* geometry;
    int64_t first_tile;
    int64_t tiles;
    int64_t first_channel;
    int64_t channels;
    float* planes;
    int64_t plane_stride;
    int64_t tile_stride;  ///< At least the channels, in whole vectors.
};

/// One row of 6 planes, or after the last row the 2 of the guard, from some runs of `count` floats
/// of each of 9 taps, in whole vectors. The runs follow each other in a plane.
struct WinogradWeights {
    const float* weights;
    int64_t tap_stride;
    int64_t runs;
    int64_t run_stride;
    int64_t count;
    int64_t row;
    float* planes;
    int64_t plane_stride;
};

/// The most input channels in one pass, and the stride of a WinogradProducts' tiles. It is fixed,
/// so that nothing but the shapes decides a result.
inline constexpr int winograd_pass_channels = 64;

/// The most tiles in a WinogradProducts, and the stride of its inputs' planes.
inline constexpr int winograd_few_tiles = 8;
inline constexpr int winograd_small_plane = winograd_few_tiles * winograd_pass_channels + 16;

/// All the planes' products for a few tiles and one vector of outputs, straight from the filters.
struct WinogradProducts {
    const float* weights;
    int64_t tap_stride;
    int64_t channel_stride;
    int64_t channels;
    const float* inputs;
    int64_t tiles;
    float* products;
    int64_t product_plane;
    int64_t product_stride;
    bool accumulates;
    const float* prefetch;  ///< A vector for each channel of each tap is fetched from there on.
};

/// What the lanes of a direct convolution's vector are.
enum class DirectLanes {
    outputs,  ///< Some of one group's. Each input is broadcast.
    groups,   ///< The outputs of several whole groups. Each lane picks the inputs of its own.
    inputs    ///< Those of one output, which are added up last.
};

/// Its weights are [vector][piece of a kernel row][kernel y][member][tap in the piece][lane].
struct DirectLayout {
    DirectLanes lanes;
    int64_t groups;   ///< In a vector.
    int64_t outputs;  ///< Of each of those groups, at most.
    int64_t members;  ///< A group's inputs, or the vectors that they fill if they are the lanes.
    int64_t width;    ///< Of a piece: 1, or 3 with a stride of at most 2 and no dilation.
};

/// Columns [first_x, last_x) of output row y of one channels-last image.
struct Stencil {
    const SlidingWindow* geometry;
    const void* image;
    void* output;  ///< The pixel at first_x.
    int64_t y;
    int64_t first_x;
    int64_t last_x;
    const float* weights;  ///< Depthwise: [kernel y][kernel x][channel].
    DirectLayout direct{};
    TileEpilogue epilogue;  ///< Convolution.
    bool count_padding;     ///< Average pooling.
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

/// Of each column of a block of contiguous rows, a first estimate of its mean, and the sums of its
/// differences from that and of their squares. `moments` is those three rows.
struct ColumnMoments {
    const float* input;
    float* moments;
    int64_t rows;
    int64_t columns;
};

/// Keys or values, as one query meets them.
struct HeadRows {
    const float* data;
    int64_t stride;
    int64_t count;
    int64_t length;
};

/// C (+)= A B, where A has any strides, and B and C are dense with n in whole vectors.
struct StridedProduct {
    const float* a;
    int64_t row_stride;
    int64_t k_stride;
    const float* b;
    float* c;
    int64_t m;
    int64_t n;
    int64_t k;
    bool accumulates;
    const float* prefetch = nullptr;  ///< Any matrix of C's size that a later call will read.
    int64_t prefetch_stride = 0;
};

/// Attention over the keys so far, with a column for each of `width` queries, in whole vectors.
struct OnlineSoftmax {
    float* tops;    ///< The greatest score. It starts as the lowest finite number.
    float* totals;  ///< Of the weights, which are exp(score - top).
    float* sums;    ///< Of the weighted values: `value_dim` rows.
    int64_t value_dim;
    int64_t width;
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

/// `count` units of one sequence in one phase of a Recurrent's step.
struct CellUnits {
    const CellForm* cell;
    int phase;
    int64_t count;
    int64_t gate_stride;
    const float* projected;
    const float* products;  ///< Of h and each gate's weights.
    const float* vectors;
    const float* h;
    float* next;  ///< The new h, or in a plain GRU's first phase the old one times the reset gate.
    float* c;
};

/// A block of elements of four bytes, with the source's rows and columns.
struct BlockCopy {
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

    /// The one for f32, and then the best first. The list ends with one that has no `run`.
    const GemmMicroKernel* gemm_kernels;

    MapFunction (*unary)(UnaryKind, DType);
    MapFunction (*binary)(BinaryKind, DType);
    MapFunction (*where)(DType bits);
    /// (a - b) c + d in f32, each rounded in turn, and then clipped to alpha and beta.
    MapFunction affine;
    MapFunction (*cast)(DType from, DType to);
    MapFunction (*quantize)(DType to);
    MapFunction (*dequantize)(DType from);
    ReduceFunction (*reduce)(ReduceKind, DType);
    StencilFunction (*pool)(PoolKind, DType);
    StencilFunction (*depthwise)(const SlidingAxis& x);
    StencilFunction direct_conv;

    void (*softmax)(const float* input, float* output, int64_t rows, int64_t length, bool log);
    void (*normalise)(const NormRows&);
    void (*column_moments)(const ColumnMoments&);
    void (*resample)(const Resampling&);
    void (*advance_cells)(const CellUnits&);
    void (*dot_rows)(const HeadRows&, const float* query, float* scores);
    /// The sum of the rows times their weights. A row whose weight is negative is left out.
    void (*weigh_rows)(const HeadRows&, const float* weights, float* sum);
    void (*strided_product)(const StridedProduct&);
    MapFunction shift_or_hide;  ///< a + b in f32, but -infinity wherever b is.
    /// Turns more keys' scores into weights, and rescales the sums to any new top.
    void (*advance_softmax)(const OnlineSoftmax&, float* scores, int64_t keys);
    /// Divides the sums by their totals. A total becomes NaN if a result is not finite, or else 0.
    void (*finish_softmax)(const OnlineSoftmax&);
    void (*copy)(const BlockCopy&);
    void (*transpose)(const BlockCopy&);

    void (*winograd_input)(const WinogradTiles&, const float* images);
    void (*winograd_weights)(const WinogradWeights&);
    void (*winograd_products)(const WinogradProducts&);
    /// For each tile, it gives a bit for each vector of channels that the guard rejects.
    void (*winograd_output)(const WinogradTiles&, const TileEpilogue&, float* images,
                            std::uint8_t* rejected);

    BlockTable blocks;
    ImageTable image;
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
