#pragma once

#include <bit>
#include <cstddef>
#include <string>
#include <tandem/export.hpp>
#include <type_traits>

namespace tandem {

/// The type of a tensor's elements. A boolean is one byte that holds 0 or 1.
enum class DType { f32, f16, bf16, f64, boolean, i8, i16, i32, i64, u8, u16, u32, u64 };

/// The bytes in one element.
TANDEM_API std::size_t size_of(DType dtype);

/// "f32", "bool", "i8" and so on.
TANDEM_API std::string to_string(DType dtype);

/// A C++ type that has a DType.
template <class T>
concept Element = (std::is_integral_v<T> && sizeof(T) <= 8) || std::is_same_v<T, float> ||
                  std::is_same_v<T, double>;

/// The DType that stores a T.
template <Element T>
constexpr DType dtype_of() {
    if constexpr (std::is_same_v<T, bool>) {
        return DType::boolean;
    } else if constexpr (std::is_floating_point_v<T>) {
        return sizeof(T) == 4 ? DType::f32 : DType::f64;
    } else {
        const DType narrowest = std::is_signed_v<T> ? DType::i8 : DType::u8;
        return static_cast<DType>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
    }
}

}  // namespace tandem
