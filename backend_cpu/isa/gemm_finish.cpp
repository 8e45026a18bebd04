#include "isa/gemm_finish.h"

#include "isa/runs.h"
#include "isa/tile_epilogue.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

using Ints = Vector<int>;

/// Adding this rounds to a whole number, and leaves that in the low bits.
constexpr float rounder = 0x1.8p23F;

#if defined(TANDEM_ISA_AVX512)
TANDEM_INLINE __mmask16 first_lanes(int64_t count) { return 0xffff >> (lanes - count); }

TANDEM_INLINE Ints load_bytes(const Byte* from, int64_t count) {
    return _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(first_lanes(count), from));
}

TANDEM_INLINE void store_low_bytes(Byte* to, Ints words, int64_t count) {
    _mm_mask_storeu_epi8(to, first_lanes(count), _mm512_cvtepi32_epi8(words));
}

TANDEM_INLINE Floats load_bf16(const std::uint16_t* from, int64_t count) {
    const __m512i words = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(first_lanes(count), from));
    return _mm512_castsi512_ps(_mm512_slli_epi32(words, 16));
}

TANDEM_INLINE void store_bf16(std::uint16_t* to, Floats values, int64_t count) {
    __m256i halves;
    asm("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(values.data));
    _mm256_mask_storeu_epi16(to, first_lanes(count), halves);
}
#else
TANDEM_INLINE Ints load_bytes(const Byte* from, int64_t count) {
    Byte staged[lanes] = {};
    std::memcpy(staged, from, count);
    return __builtin_bit_cast(Ints, words_from(staged));
}

TANDEM_INLINE void store_low_bytes(Byte* to, Ints words, int64_t count) {
    const WordRun low = __builtin_bit_cast(WordRun, words) & 255;
    const ShortRun shorts = packed(low, low);
    const ByteRun bytes = packed(shorts, shorts);
    std::memcpy(to, &bytes, count);
}
#endif

/// A few rows of a tile, in registers. `at` is their place in the output.
template <int rows, int vectors, bool ragged>
struct Values {
    Floats acc[rows][vectors];
    Columns<vectors, ragged> columns;
    int64_t at;
    int64_t stride;

    /// Calls `visit(a vector, its place in the output, its lanes that exist)`.
    template <class Visit>
    TANDEM_INLINE void for_each(Visit visit) {
        for_each_vector<rows, vectors>([&](int r, int v) {
            visit(acc[r][v], at + r * stride + v * lanes, ragged ? columns.last : lanes);
        });
    }

    /// Quantises them, but for adding the zero point. The results are `rounder` too large.
    TANDEM_INLINE void round_to(const Quantization& to) {
        if (to.scale != 1) {
            for_each([&](Floats& x, int64_t, int64_t) { x /= to.scale; });
        }
        const Floats lowest((to.type == DType::i8 ? -128 : 0) - to.zero);
        const Floats highest = lowest + 255;
        const Floats for_nan(-to.zero);
        for_each([&](Floats& x, int64_t, int64_t) {
            x = xsimd::select(xsimd::isnan(x), for_nan, at_most(at_least(x, lowest), highest)) +
                rounder;
        });
    }

    TANDEM_INLINE void add(const QuantizedResidual residual) {
        round_to(residual.product_in);
        // An i8 is read as the u8 that is 128 greater, in the low bits of `rounder`.
        const int flip = residual.of_bytes.type == DType::i8 ? 128 : 0;
        const Ints pattern(__builtin_bit_cast(int, rounder) + flip);
        const Floats shift(rounder + static_cast<float>(flip) + residual.of_bytes.zero);
        for_each([&](Floats& x, int64_t place, int64_t count) {
            const Ints other = load_bytes(residual.bytes + place, count) ^ pattern;
            x = at_least((x - rounder) * residual.product_scale +
                             (__builtin_bit_cast(Floats, other) - shift) * residual.of_bytes.scale,
                         residual.lowest);
        });
    }

    TANDEM_INLINE void store_bytes(Byte* output, const Quantization& to) {
        round_to(to);
        const Ints zero(static_cast<int>(to.zero));
        for_each([&](Floats x, int64_t place, int64_t count) {
            store_low_bytes(output + place, __builtin_bit_cast(Ints, x) + zero, count);
        });
    }
};

template <int rows, int vectors, bool ragged>
TANDEM_INLINE void finish_values(const Vector<int> (&acc)[rows][vectors],
                                 Values<rows, vectors, ragged>& values,
                                 const TileEpilogue& epilogue, int64_t row, int64_t column) {
    TANDEM_FOR (v, vectors) {
        const Floats scale = epilogue.scale == nullptr ? Floats(1.0F)
                             : epilogue.scale_repeats
                                 ? Floats(*epilogue.scale)
                                 : values.columns.read(epilogue.scale + column, v);
        TANDEM_FOR (r, rows) {
            values.acc[r][v] = xsimd::to_float(acc[r][v]) * scale;
        }
    }
    apply_epilogue(values.acc, epilogue, values.columns, row, column);
    if (epilogue.quantized_residual.bytes != nullptr) {
        values.add(epilogue.quantized_residual);
    }
    if (epilogue.narrow_output != nullptr) {
        values.store_bytes(static_cast<Byte*>(epilogue.narrow_output), epilogue.narrowing);
    }
}

#if defined(TANDEM_ISA_AVX512)
template <int rows, int vectors, bool ragged>
TANDEM_INLINE void finish_values(const Floats (&acc)[rows][vectors],
                                 Values<rows, vectors, ragged>& values, TileEpilogue epilogue,
                                 int64_t row, int64_t column) {
    const int64_t count = ragged ? values.columns.last : lanes;
    TANDEM_FOR (v, vectors) {
        const int64_t at = column + v * lanes;
        const Floats bias = epilogue.bf16_bias != nullptr
                                ? load_bf16(epilogue.bf16_bias + at, count)
                            : epilogue.bias != nullptr ? values.columns.read(epilogue.bias + at, 0)
                                                       : Floats(-0.0F);
        TANDEM_FOR (r, rows) {
            values.acc[r][v] = acc[r][v] + bias;
        }
    }
    if (const std::uint16_t* residual = epilogue.bf16_residual) {
        values.for_each(
            [&](Floats& x, int64_t place, int64_t) { x += load_bf16(residual + place, count); });
    }
    epilogue.bias = nullptr;
    apply_epilogue(values.acc, epilogue, values.columns, row, column);
    if (auto* output = static_cast<std::uint16_t*>(epilogue.narrow_output)) {
        values.for_each(
            [&](Floats x, int64_t place, int64_t) { store_bf16(output + place, x, count); });
    }
}
#endif

/// The last row of the panel that has a column.
TANDEM_INLINE const int* column_sums(const GemmBlock& block, int64_t column, int64_t nr) {
    const int64_t first = column & -nr;
    const int64_t width = smaller(nr, (block.n - first + lanes - 1) & -lanes);
    return static_cast<const int*>(block.b) + first * block.k_total + (block.k_total - 1) * width +
           column - first;
}

template <class T, int rows, int vectors, bool ragged>
TANDEM_INLINE void finish_rows(const GemmBlock& block, const SumTile& tile, int64_t row,
                               int64_t column, const Vector<T> (&shifts)[vectors]) {
    const Columns<vectors, ragged> columns{tile.column + tile.columns - column};
    const T* sums =
        static_cast<const T*>(tile.sums) + (row - tile.row) * tile.stride + column - tile.column;
    T* c = static_cast<T*>(block.c) + row * block.ldc + column;
    Vector<T> acc[rows][vectors];
    for_each_vector<rows, vectors>([&](int r, int v) {
        acc[r][v] = load(sums + r * tile.stride + v * lanes);
        if constexpr (std::is_integral_v<T>) {
            acc[r][v] -= shifts[v];
        }
    });
    if (block.accumulates) {
        add_tile(acc, columns, c, block.ldc);
    }
    const TileEpilogue* epilogue = block.epilogue;
    if (epilogue == nullptr) {
        return store_tile(acc, columns, c, block.ldc);
    }
    Values<rows, vectors, ragged> values;
    values.columns = columns;
    values.stride = epilogue->output_stride;
    values.at = row * values.stride + column;
    finish_values(acc, values, *epilogue, row, column);
    if (epilogue->narrow_output == nullptr) {
        store_tile(values.acc, columns, reinterpret_cast<float*>(c), block.ldc);
    }
}

template <class T, int vectors, bool ragged>
__attribute__((flatten, noinline)) void finish_columns(const GemmBlock& block, const SumTile& tile,
                                                       int64_t column) {
    Vector<T> shifts[vectors];
    if constexpr (std::is_integral_v<T>) {
        TANDEM_FOR (v, vectors) {
            shifts[v] = block.a_zero == 0
                            ? Ints(0)
                            : load(column_sums(block, column, tile.nr) + v * lanes) * block.a_zero;
        }
    }
    const int64_t end = tile.row + tile.rows;
    int64_t row = tile.row;
    for (; row + 4 <= end; row += 4) {
        finish_rows<T, 4, vectors, ragged>(block, tile, row, column, shifts);
    }
    if (!ragged && row + 2 <= end) {
        finish_rows<T, 2, vectors, ragged>(block, tile, row, column, shifts);
        row += 2;
    }
    for (; row < end; ++row) {
        finish_rows<T, 1, vectors, ragged>(block, tile, row, column, shifts);
    }
}

template <class T>
TANDEM_INLINE void finish(const GemmBlock& block, const SumTile& tile) {
    const int64_t end = tile.column + tile.columns;
    int64_t column = tile.column;
    for (; column + 2 * lanes <= end; column += 2 * lanes) {
        finish_columns<T, 2, false>(block, tile, column);
    }
    if (column + lanes <= end) {
        finish_columns<T, 1, false>(block, tile, column);
        column += lanes;
    }
    if (column < end) {
        finish_columns<T, 1, true>(block, tile, column);
    }
}

}  // namespace

#if defined(TANDEM_ISA_AVX512)
void finish_floats(const GemmBlock& block, const SumTile& tile) { finish<float>(block, tile); }
#endif

void finish_integers(const GemmBlock& block, const SumTile& tile) { finish<int>(block, tile); }

void prefetch_outputs(const GemmBlock& block, const SumTile& tile) {
    const auto fetch = [&](const void* start, int64_t stride, int64_t size) {
        const char* row =
            static_cast<const char*>(start) + (tile.row * stride + tile.column) * size;
        for (int64_t left = tile.rows; left > 0; --left, row += stride * size) {
            for (int64_t at = 0; at < tile.columns * size; at += 64) {
                __builtin_prefetch(row + at);
            }
        }
    };
    const TileEpilogue* epilogue = block.epilogue;
    if (epilogue == nullptr || epilogue->narrow_output == nullptr) {
        fetch(block.c, block.ldc, 4);
    } else {
        fetch(epilogue->narrow_output, epilogue->output_stride,
              epilogue->narrowing.type == DType::bf16 ? 2 : 1);
    }
    if (epilogue != nullptr && epilogue->residual != nullptr) {
        fetch(epilogue->residual, epilogue->output_stride, 4);
    } else if (epilogue != nullptr && epilogue->bf16_residual != nullptr) {
        fetch(epilogue->bf16_residual, epilogue->output_stride, 2);
    } else if (epilogue != nullptr && epilogue->quantized_residual.bytes != nullptr) {
        fetch(epilogue->quantized_residual.bytes, epilogue->output_stride, 1);
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
