#include "weight_traits.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace tandem {
namespace {

template <class T>
T read_at(std::span<const std::byte> bytes, int64_t index) {
    T value{};
    std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
    return value;
}

/// Infinity and NaN in f16 come out as large numbers.
double magnitude_at(DType dtype, std::span<const std::byte> bytes, int64_t index) {
    if (!is_16_bit_float(dtype)) {
        return std::abs(dtype == DType::f32 ? read_at<float>(bytes, index)
                                            : read_at<double>(bytes, index));
    }
    const std::uint32_t bits = read_at<std::uint16_t>(bytes, index) & 0x7fffU;
    return dtype == DType::bf16 ? std::bit_cast<float>(bits << 16)
                                : std::bit_cast<float>(bits << 13) * 0x1p112;
}

}  // namespace

Magnitudes magnitudes_of(std::span<const std::byte> bytes) {
    // Magnitudes are in the order of their bits, and integers vectorise.
    constexpr std::int32_t infinity = 0x7f800000;
    std::int32_t largest = 0;
    std::int32_t largest_finite = 0;
    std::int32_t any_bits = 0;
    for (int64_t i = 0; i < std::ssize(bytes) / 4; ++i) {
        const std::int32_t bits = read_at<std::int32_t>(bytes, i) & 0x7fffffff;
        largest = std::max(largest, bits);
        any_bits |= bits;
        largest_finite = std::max(largest_finite, bits < infinity ? bits : 0);
    }
    return {std::bit_cast<float>(largest_finite), largest < infinity, (any_bits & 0xffff) == 0};
}

FilterTraits filter_traits_of(const TensorType& type, std::span<const std::byte> bytes) {
    constexpr int64_t sampled = 72;  // Of each filter, for the share of zeros.
    const int64_t filters = type.shape[0];
    const int64_t length = type.shape.count() / std::max<int64_t>(filters, 1);
    FilterTraits traits;
    int64_t zeros = 0;
    for (int64_t filter = 0; filter < filters; ++filter) {
        const auto weight = [&](int64_t i) {
            return magnitude_at(type.dtype, bytes, filter * length + i);
        };
        for (int64_t i = 0; i < std::min(sampled, length); ++i) {
            zeros += weight(i) == 0 ? 1 : 0;
        }
        int64_t whole = 0;
        bool blank = true;
        for (; whole < length && std::fmod(weight(whole) * 256, 1) == 0; ++whole) {
            blank = blank && weight(whole) == 0;
        }
        traits.has_exact_filter = traits.has_exact_filter || (whole == length && !blank);
    }
    traits.is_sparse = 3 * zeros > filters * std::min(sampled, length);
    return traits;
}

}  // namespace tandem
