// The functions that fill one instruction set's table, and their choice by element type.
#pragma once

#include <type_traits>

#include "isa/table.hpp"

namespace tandem::cpu::TANDEM_ISA {

extern const GemmMicroKernel gemm_kernels[];
extern const Int8BlockKernel int8_block_kernels[];

void amx_gemm_bf16(const GemmBlock& block);
void amx_gemm_i8(const GemmBlock& block);
void amx_gemm_u8(const GemmBlock& block);

MapFunction unary(UnaryKind kind, DType dtype);
MapFunction binary(BinaryKind kind, DType dtype);
MapFunction where(DType bits);
void affine(const Map& map);
MapFunction cast(DType from, DType to);
MapFunction quantize(DType to);
MapFunction dequantize(DType from);
ReduceFunction reduce(ReduceKind kind, DType dtype);
StencilFunction pool(PoolKind kind, DType dtype);
StencilFunction depthwise(const SlidingAxis& x);
void direct_conv(const Stencil& job);
void any_depthwise(const Stencil& stencil);
void normalise(const NormRows& job);
void column_moments(const ColumnMoments& job);
void resample(const Resampling& job);
void advance_cells(const CellUnits& units);
void dot_rows(const HeadRows& keys, const float* query, float* scores);
void weigh_rows(const HeadRows& values, const float* weights, float* sum);
void softmax(const float* input, float* output, int64_t rows, int64_t length, bool log);
void strided_product(const StridedProduct& job);
void shift_or_hide(const Map& map);
void advance_softmax(const OnlineSoftmax& job, float* scores, int64_t keys);
void finish_softmax(const OnlineSoftmax& job);
void copy(const BlockCopy& block);
void transpose(const BlockCopy& block);
void quantize_row(const float* row, int64_t blocks, int64_t block_size, int bits, Int8Rows to);
void multiply_row(const float* a, const BlockPanel& b, float* c);
void widen_blocks(const BlockPanel& b, int64_t first, int64_t count, float* to, int64_t stride);
void winograd_input(const WinogradTiles& tiles, const float* images);
void winograd_weights(const WinogradWeights& weights);
void winograd_products(const WinogradProducts& products);
void winograd_output(const WinogradTiles& tiles, const TileEpilogue& steps, float* images,
                     std::uint8_t* rejected);

/// Gives `choose(T{})` for the type that does a DType's arithmetic, or null if none does.
template <class Function, class Choose>
Function for_type(DType dtype, Choose choose) {
    switch (dtype) {
    case DType::f32:
        return choose(float{});
    case DType::f64:
        return choose(double{});
    case DType::i8:
        return choose(std::int8_t{});
    case DType::i16:
        return choose(std::int16_t{});
    case DType::i32:
        return choose(std::int32_t{});
    case DType::i64:
        return choose(std::int64_t{});
    case DType::boolean:
    case DType::u8:
        return choose(std::uint8_t{});
    case DType::u16:
        return choose(std::uint16_t{});
    case DType::u32:
        return choose(std::uint32_t{});
    case DType::u64:
        return choose(std::uint64_t{});
    default:
        return nullptr;
    }
}

template <Domain domain, class T>
inline constexpr bool in_domain =
    domain == Domain::pixels   ? std::is_same_v<T, float> || std::is_same_v<T, std::uint8_t>
    : domain == Domain::floats ? std::is_floating_point_v<T>
    : domain == Domain::bits || domain == Domain::integers ? std::is_integral_v<T>
                                                           : true;

}  // namespace tandem::cpu::TANDEM_ISA
