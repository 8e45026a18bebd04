// Helpers for element types, shapes and sizes that every layer uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <tandem/shape.hpp>

namespace tandem {

using std::int64_t;
using std::size_t;

/// One number for each axis that is not an extent: strides, starts or a permutation.
using PerAxis = Shape;

using TensorTypes = std::span<const TensorType>;

template <class... Cases>
struct Overloaded : Cases... {
    using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

template <class T, class... Types>
inline constexpr bool one_of = (std::is_same_v<T, Types> || ...);

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
    return (value + divisor - 1) / divisor;
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
    return ceil_div(value, multiple) * multiple;
}

constexpr bool is_float(DType dtype) { return dtype <= DType::f64; }
constexpr bool is_16_bit_float(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_8_bit_integer(DType dtype) { return dtype == DType::i8 || dtype == DType::u8; }
constexpr bool is_integer(DType dtype) { return dtype >= DType::i8; }
constexpr bool is_signed_integer(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }

/// The type that arithmetic on a DType is done in.
constexpr DType widened(DType dtype) { return is_16_bit_float(dtype) ? DType::f32 : dtype; }

/// The unsigned type of the same size, for code that only moves bits.
DType bits_type(DType dtype);

/// The product of the extents of axes [first, last).
int64_t count_between(const Shape& shape, int first, int last);

/// The shape of axes [first, last).
Shape axes_between(const Shape& shape, int first, int last);

/// The axes of several shapes, one after another.
Shape joined(std::initializer_list<Shape> parts);

/// `rank` copies of a value.
PerAxis filled(int rank, int64_t value);

/// The same elements at a higher rank, with ones in front.
Shape with_rank(const Shape& shape, int rank);

/// Row-major strides, in elements.
PerAxis dense_strides(const Shape& shape);

/// NumPy's broadcast of two shapes. Throws if there is none.
Shape broadcast(const Shape& a, const Shape& b);

/// An axis that may count from the end, as one that does not. Throws if it is out of range.
int checked_axis(int64_t axis, int rank);

}  // namespace tandem
