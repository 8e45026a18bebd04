// The GEMM micro-kernels, and the two loops round them. One template makes them all: they differ
// only in the instruction that multiplies two vectors of KGroups and adds the result.
#include "isa/entries.h"
#include "isa/tile_epilogue.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

/// The register tile is MR x NR: 12 accumulators in 16 registers, or 24 in 32.
constexpr int mr = 6;
#if defined(TANDEM_ISA_AVX512) || defined(TANDEM_ISA_NEON)
constexpr int nr_vectors = 4;
#else
constexpr int nr_vectors = 2;
#endif
constexpr int nr = nr_vectors * lanes;

constexpr int line_groups = 16;  ///< KGroups in a cache line.
constexpr int k_unroll = 4;

/// The cache lines that a tile prefetches in each unrolled step.
constexpr int prefetched_lines = (nr + 2 * line_groups - 1) / (2 * line_groups);

/// The type of a tile's lanes, and their multiply-add.
template <class T>
struct MultiplyAdd {
    using Lane = T;
    static TANDEM_INLINE void apply(Vector<T>& acc, Vector<T> a, Vector<T> b) {
        accumulate(acc, a, b);
    }
};

#if defined(__AVX2__)
struct VnniMultiplyAdd {
    using Lane = int;
    static TANDEM_INLINE void apply(Vector<int>& acc, Vector<int> a, Vector<int> b) {
        accumulate_by_vnni(acc, a, b);
    }
};
#endif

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

/// The micro-kernel: one register tile of C. A is not packed, and is broadcast from where it is.
template <class Madd, int rows, int vectors, bool ragged>
__attribute__((flatten, noinline)) void micro_kernel(const GemmBlock& block, int64_t row,
                                                     int64_t column, const KGroup* prefetch) {
    using T = typename Madd::Lane;
    constexpr int width = (vectors < nr_vectors ? vectors : nr_vectors) * lanes;
    const Columns<vectors, ragged> columns{block.n - column - (vectors - 1) * lanes};
    const int64_t lda = block.lda;
    const int64_t ldc = block.ldc;
    const int64_t panel_stride = block.k_total * nr;
    const int64_t offset = row * ldc + column;
    const T* a = static_cast<const T*>(block.a) + row * lda;
    const T* b = static_cast<const T*>(block.b) + column * block.k_total + block.k_begin * width;
    T* c = static_cast<T*>(block.c) + offset;

    const auto prefetch_tile = [](const auto* tile, int64_t stride) {
        for_each_row<rows>(tile, stride, [](int, const auto* line) {
            for (int at = 0; at < vectors * lanes; at += line_groups) {
                __builtin_prefetch(line + at);
            }
        });
    };
    prefetch_tile(c, ldc);
    if (const TileEpilogue* epilogue = block.epilogue;
        epilogue != nullptr && epilogue->residual != nullptr) {
        prefetch_tile(epilogue->residual + row * epilogue->residual_stride + column,
                      epilogue->residual_stride);
    }

    Vector<T> acc[rows][vectors];
    for_each_vector<rows, vectors>([&](int r, int v) { acc[r][v] = Vector<T>(T(0)); });
    const auto k = static_cast<std::uint64_t>(block.k);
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

    if (block.accumulates) {
        add_tile(acc, columns, c, ldc);
    }
    if constexpr (std::is_same_v<T, float>) {
        if (block.epilogue != nullptr) {
            apply_epilogue(acc, *block.epilogue, columns, row, column);
        }
    } else if (const TileEpilogue* epilogue = block.epilogue) {
        Floats values[rows][vectors];
        TANDEM_FOR (v, vectors) {
            const Floats scale = epilogue->scale == nullptr ? Floats(1.0F)
                                 : epilogue->scale_repeats
                                     ? Floats(*epilogue->scale)
                                     : columns.read(epilogue->scale + column, v);
            TANDEM_FOR (r, rows) {
                values[r][v] = xsimd::to_float(acc[r][v]) * scale;
            }
        }
        apply_epilogue(values, *epilogue, columns, row, column);
        return store_tile(values, columns, static_cast<float*>(block.c) + offset, ldc);
    }
    store_tile(acc, columns, c, ldc);
}

using TileFunction = void (*)(const GemmBlock& block, int64_t row, int64_t column,
                              const KGroup* prefetch);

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
    return width >= vectors * lanes ? micro_kernel<Madd, rows, vectors, false>
                                    : micro_kernel<Madd, rows, vectors, true>;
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
        micro_kernel<Madd, rows, vectors, false>(block, 0, column, groups_at(block.a));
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

constinit const GemmMicroKernel gemm_kernels[] = {
    {"", GemmOperands::f32, DType::f32, mr, nr, 1, CpuFeature::none,
     macro_kernel<MultiplyAdd<float>>},
#if defined(__AVX2__)
    {"int8 vnni ", GemmOperands::int8, DType::i16, mr, nr, 2,
     lanes == 16 ? CpuFeature::avx512_vnni : CpuFeature::avx_vnni, macro_kernel<VnniMultiplyAdd>},
#endif
    {"int8 ", GemmOperands::int8, DType::i16, mr, nr, 2, CpuFeature::none,
     macro_kernel<MultiplyAdd<int>>},
    {}};

}  // namespace tandem::cpu::TANDEM_ISA
