// The GEMM micro-kernels on vectors, and the two loops round them. One template makes them all:
// they differ only in their multiply-add.
#include "isa/entries.h"
#include "isa/gemm_finish.h"
#include "isa/multiply_add.h"
#include "isa/tile_epilogue.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

/// The register tile is MR x NR: 12 accumulators in 16 registers, or 24 in 32.
constexpr int mr = 6;
constexpr int nr_vectors = vector_registers / 8;
constexpr int nr = nr_vectors * lanes;

constexpr int line_groups = 16;  ///< KGroups in a cache line.
constexpr int k_unroll = 4;

/// The cache lines that a tile prefetches in each unrolled step.
constexpr int prefetched_lines = (nr + 2 * line_groups - 1) / (2 * line_groups);

TANDEM_INLINE const KGroup* groups_at(const void* start) {
    return static_cast<const KGroup*>(start);
}

/// One step along K. A tile that is wider than NR takes several whole panels.
template <class Madd, class T, int rows, int vectors>
TANDEM_INLINE void rank_1_update(Vector<T> (&acc)[rows][vectors], const T* a, int64_t lda,
                                 const T* b, int64_t panel_stride) {
    Vector<T> b_row[vectors];
    for_each_vector<1, vectors>([&](int, int v) {
        b_row[v] = load(b + v / nr_vectors * panel_stride + v % nr_vectors * lanes);
    });
    for_each_vector<rows, vectors>(
        [&](int r, int v) { Madd::apply(acc[r][v], Vector<T>(a[r * lda]), b_row[v]); });
}

/// One register tile of A B. A is not packed, and is broadcast from where it is.
template <class Madd, class T, int rows, int vectors>
TANDEM_INLINE void multiply_tile(Vector<T> (&acc)[rows][vectors], const GemmBlock& block,
                                 int64_t row, int64_t column, const KGroup* prefetch) {
    constexpr int width = (vectors < nr_vectors ? vectors : nr_vectors) * lanes;
    const int64_t lda = block.lda;
    const int64_t panel_stride = block.k_total * nr;
    const T* a = static_cast<const T*>(block.a) + row * lda;
    const T* b = static_cast<const T*>(block.b) + column * block.k_total + block.k_begin * width;
    auto k = static_cast<std::uint64_t>(block.k);

    for_each_vector<rows, vectors>([&](int r, int v) { acc[r][v] = Vector<T>(T(0)); });
    if constexpr (vectors <= nr_vectors && requires { Madd::multiply(acc, a, 0, b, 0, 0); }) {
        const int64_t pairs = block.k / 2;
        Madd::multiply(acc, a, lda, b, width, pairs);
        a += 2 * pairs;
        b += 2 * pairs * width;
        k %= 2;
    }
    for (auto steps = k / k_unroll; steps > 0; --steps) {
        for (int line = 0; line < prefetched_lines; ++line, prefetch += line_groups) {
            __builtin_prefetch(prefetch, 0, 2);
        }
        TANDEM_UNROLL
        for (int step = 0; step < k_unroll; ++step, ++a, b += width) {
            rank_1_update<Madd>(acc, a, lda, b, panel_stride);
        }
    }
#pragma GCC unroll 1
    for (auto rest = k % k_unroll; rest > 0; --rest, ++a, b += width) {
        rank_1_update<Madd>(acc, a, lda, b, panel_stride);
    }
}

/// The micro-kernel for f32, whose accumulators never leave the registers.
template <int rows, int vectors, bool ragged>
__attribute__((flatten, noinline)) void f32_tile(const GemmBlock& block, int64_t row,
                                                 int64_t column, const KGroup* prefetch) {
    const Columns<vectors, ragged> columns{block.n - column - (vectors - 1) * lanes};
    const int64_t ldc = block.ldc;
    float* c = static_cast<float*>(block.c) + row * ldc + column;

    const auto prefetch_tile = [](const float* tile, int64_t stride) {
        for_each_row<rows>(tile, stride, [](int, const float* line) {
            for (int at = 0; at < vectors * lanes; at += line_groups) {
                __builtin_prefetch(line + at);
            }
        });
    };
    prefetch_tile(c, ldc);
    if (const TileEpilogue* epilogue = block.epilogue;
        epilogue != nullptr && epilogue->residual != nullptr) {
        prefetch_tile(epilogue->residual + row * epilogue->output_stride + column,
                      epilogue->output_stride);
    }

    Floats acc[rows][vectors];
    multiply_tile<MultiplyAdd<float>>(acc, block, row, column, prefetch);
    if (block.accumulates) {
        add_tile(acc, columns, c, ldc);
    }
    if (block.epilogue != nullptr) {
        apply_epilogue(acc, *block.epilogue, columns, row, column);
    }
    store_tile(acc, columns, c, ldc);
}

/// The others share one epilogue, which has many forms.
template <class Madd, int rows, int vectors>
__attribute__((flatten, noinline)) void narrow_tile(const GemmBlock& block, int64_t row,
                                                    int64_t column, const KGroup* prefetch) {
    using T = typename Madd::Lane;
    constexpr int64_t width = vectors * lanes;
    alignas(64) T sums[rows * width];
    const SumTile tile{sums, width, row, rows, column, smaller(block.n - column, width), nr};
    prefetch_outputs(block, tile);

    Vector<T> acc[rows][vectors];
    multiply_tile<Madd>(acc, block, row, column, prefetch);
    store_tile(acc, Columns<vectors, false>{}, sums, width);
    if constexpr (std::is_integral_v<T>) {
        finish_integers(block, tile);
    } else {
        finish_floats(block, tile);
    }
}

using TileFunction = void (*)(const GemmBlock& block, int64_t row, int64_t column,
                              const KGroup* prefetch);

template <class Madd, int rows, int vectors, bool ragged>
constexpr TileFunction micro_kernel() {
    if constexpr (std::is_same_v<Madd, MultiplyAdd<float>>) {
        return f32_tile<rows, vectors, ragged>;
    } else {
        return narrow_tile<Madd, rows, vectors>;
    }
}

/// The smallest form of the micro-kernel that covers an edge.
template <class Madd, int rows = mr, int vectors = nr_vectors>
TANDEM_INLINE TileFunction tile_for(int64_t height, int64_t width) {
    if constexpr (rows > 1 && vectors == nr_vectors) {
        if (height < rows) {
            return tile_for<Madd, rows - 1, vectors>(height, width);
        }
    }
    if constexpr (vectors > 1) {
        if (width <= (vectors - 1) * lanes) {
            return tile_for<Madd, rows, vectors - 1>(height, width);
        }
    }
    return width >= vectors * lanes ? micro_kernel<Madd, rows, vectors, false>()
                                    : micro_kernel<Madd, rows, vectors, true>();
}

/// A tile of one or two rows is bound by the multiply-add's latency, so the last two share evenly.
TANDEM_INLINE int64_t next_height(int64_t left) {
    return left > mr && left < mr + 4 ? (left + 1) / 2 : smaller(left, mr);
}

/// Hands out the parts of a range that successive tiles prefetch, since weights usually come from
/// main memory. After that it gives an address that is in the cache.
class Prefetcher {
public:
    TANDEM_INLINE Prefetcher(const GemmBlock& block, const KGroup* start, int64_t count)
        : next_(start),
          left_(count),
          step_(block.k / k_unroll * prefetched_lines * line_groups),
          idle_(groups_at(block.b) + block.k_begin * nr) {}

    TANDEM_INLINE const KGroup* take() {
        if (left_ <= 0) {
            return idle_;
        }
        left_ -= step_;
        return (next_ += step_) - step_;
    }

private:
    const KGroup* next_;
    int64_t left_;
    int64_t step_;
    const KGroup* idle_;
};

/// The panel stays in the L1 cache while every row of the block passes over it.
template <class Madd>
void multiply_panel(const GemmBlock& block, int64_t column) {
    const int64_t following = column + nr;
    Prefetcher prefetcher(block, groups_at(block.prefetch), block.prefetch_count);
    if (following < block.n) {
        prefetcher = {block, groups_at(block.b) + following * block.k_total + block.k_begin * nr,
                      block.k * nr};
    }
    for (int64_t row = 0, height = 0; row < block.m; row += height) {
        height = next_height(block.m - row);
        tile_for<Madd>(height, block.n - column)(block, row, column, prefetcher.take());
    }
}

/// C is written along its rows, which matters when K is small.
template <class Madd>
void multiply_rows_first(const GemmBlock& block) {
    for (int64_t row = 0, height = 0; row < block.m; row += height) {
        height = next_height(block.m - row);
        Prefetcher prefetcher(block, groups_at(block.a) + (row + height) * block.lda, mr * block.k);
        for (int64_t column = 0; column < block.n; column += nr) {
            tile_for<Madd>(height, block.n - column)(block, row, column, prefetcher.take());
        }
    }
}

/// GEMV: one or two rows take several panels at once, to have enough accumulators to hide the
/// latency. It gives the columns that it has done.
template <class Madd, int rows>
int64_t multiply_few_rows(const GemmBlock& block) {
    constexpr int vectors = 8 / rows;
    int64_t column = 0;
    for (; block.m == rows && column + vectors * lanes <= block.n; column += vectors * lanes) {
        micro_kernel<Madd, rows, vectors, false>()(block, 0, column, groups_at(block.a));
    }
    return column;
}

template <class Madd>
void macro_kernel(const GemmBlock& block) {
    if (block.rows_first && block.m > 2) {
        return multiply_rows_first<Madd>(block);
    }
    for (int64_t column = multiply_few_rows<Madd, 1>(block) + multiply_few_rows<Madd, 2>(block);
         column < block.n; column += nr) {
        multiply_panel<Madd>(block, column);
    }
}

}  // namespace

using enum GemmOperands;

#if defined(__AVX2__)
constexpr CpuFeature vnni = lanes == 16 ? CpuFeature::avx512_vnni : CpuFeature::avx_vnni;
#endif

constinit const GemmMicroKernel gemm_kernels[] = {
    {"", f32, DType::f32, mr, nr, 1, CpuFeature::none, macro_kernel<MultiplyAdd<float>>},
#if defined(TANDEM_ISA_AVX512)
    {"bf16 amx ", bf16, DType::bf16, 32, 32, 2, CpuFeature::amx, amx_gemm_bf16, 16, 8},
    {"int8 amx ", i8_by_i8, DType::i8, 32, 32, 4, CpuFeature::amx, amx_gemm_i8, 16, 8},
    {"int8 amx ", bytes_by_i8, DType::u8, 32, 32, 4, CpuFeature::amx, amx_gemm_u8, 16, 8},
    {"bf16 ", bf16, DType::bf16, mr, nr, 2, CpuFeature::avx512_bf16, macro_kernel<Bf16Pairs>},
#endif
#if defined(__AVX2__)
    {"int8 vnni ", bytes_by_i8, DType::u8, mr, nr, 4, vnni, macro_kernel<ByteDot>},
    {"int8 as i16 vnni ", any_bytes, DType::i16, mr, nr, 2, vnni, macro_kernel<VnniPairs>},
#elif defined(TANDEM_ISA_NEON)
    {"int8 i8mm ", bytes_by_i8, DType::i8, mr, nr, 4, CpuFeature::neon_i8mm,
     macro_kernel<ByteMatrices>},
    {"int8 dot ", bytes_by_i8, DType::i8, mr, nr, 4, CpuFeature::neon_dot, macro_kernel<ByteDot>},
#endif
    {"int8 ", any_bytes, DType::i16, mr, nr, 2, CpuFeature::none, macro_kernel<MultiplyAdd<int>>},
    {}};

}  // namespace tandem::cpu::TANDEM_ISA
