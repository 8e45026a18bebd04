#include <limits>

#include "isa/entries.h"
#include "isa/map.h"
#include "isa/runs.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

using std::uint32_t;

enum class Half : std::uint16_t {};
enum class BFloat : std::uint16_t {};
enum class Bool : std::uint8_t {};

TANDEM_INLINE uint32_t bits_of(float x) { return __builtin_bit_cast(uint32_t, x); }
TANDEM_INLINE float float_of(uint32_t x) { return __builtin_bit_cast(float, x); }

constexpr uint32_t sign_bit = 0x80000000;
constexpr uint32_t infinity_bits = 0x7f800000;

TANDEM_INLINE float widen(Half half) {
    const auto bits = static_cast<uint32_t>(half);
    const uint32_t magnitude = (bits & 0x7fff) << 13;
    // Scaling moves the exponent's bias from 15 to 127, and normalises subnormal values.
    const uint32_t finite = bits_of(float_of(magnitude) * 0x1p112F);
    const bool special = (bits & 0x7c00) == 0x7c00;
    return float_of((special ? magnitude | infinity_bits : finite) | ((bits << 16) & sign_bit));
}

TANDEM_INLINE float widen(BFloat value) { return float_of(static_cast<uint32_t>(value) << 16); }
TANDEM_INLINE std::uint8_t widen(Bool value) { return static_cast<std::uint8_t>(value); }

template <class T>
TANDEM_INLINE T widen(T value) {
    return value;
}

/// Drops low bits, rounding to the nearest and ties to even.
TANDEM_INLINE uint32_t round_off(uint32_t bits, int dropped) {
    return (bits + (1U << (dropped - 1)) - 1 + ((bits >> dropped) & 1)) >> dropped;
}

TANDEM_INLINE Half to_half(float x) {
    const uint32_t magnitude = bits_of(x) & ~sign_bit;
    // Next to 0.5, floats are as far apart as subnormal halves are, so the addition rounds.
    const uint32_t subnormal = bits_of(float_of(magnitude) + 0.5F) - bits_of(0.5F);
    const uint32_t normal = round_off(magnitude - ((127U - 15U) << 23), 13);
    uint32_t result = magnitude < bits_of(0x1p-14F) ? subnormal : normal;
    result = magnitude >= bits_of(0x1p16F) ? 0x7c00 : result;
    result = magnitude > infinity_bits ? 0x7e00 : result;
    return static_cast<Half>(result | ((bits_of(x) & sign_bit) >> 16));
}

template <class To, class From>
TANDEM_INLINE To saturate(From x) {
    constexpr To lowest = std::numeric_limits<To>::min();
    constexpr To highest = std::numeric_limits<To>::max();
    // As a From, `highest` is exact or rounds up. Either way, all that is below it fits.
    const bool inside = x > From(lowest) && x < From(highest);
    const To outside = x > 0 ? highest : x < 0 ? lowest : To(0);
    return inside ? To(x) : outside;
}

template <class To, class From>
TANDEM_INLINE To convert(From x) {
    if constexpr (std::is_same_v<To, Bool>) {
        return static_cast<Bool>(x != 0);
    } else if constexpr (std::is_same_v<To, Half>) {
        return to_half(static_cast<float>(x));
    } else if constexpr (std::is_same_v<To, BFloat>) {
        const auto value = static_cast<float>(x);
        return static_cast<BFloat>(value != value ? 0x7fc0 : round_off(bits_of(value), 16));
    } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
        return saturate<To>(x);
    } else {
        return static_cast<To>(x);
    }
}

/// Converts whole vectors where the processor has an instruction for it, and gives their elements.
template <class From, class To>
TANDEM_INLINE int64_t convert_natively([[maybe_unused]] const From* from, [[maybe_unused]] To* to,
                                       [[maybe_unused]] int64_t count) {
    int64_t i = 0;
    [[maybe_unused]] constexpr bool widens =
        std::is_same_v<From, Half> && std::is_same_v<To, float>;
    [[maybe_unused]] constexpr bool narrows =
        std::is_same_v<From, float> && std::is_same_v<To, Half>;
#if defined(__F16C__)
    for (; (widens || narrows) && i + 8 <= count; i += 8) {
        if constexpr (widens) {
            _mm256_storeu_ps(
                to + i,
                _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
        } else if constexpr (narrows) {
            _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                             _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
        }
    }
#elif defined(TANDEM_ISA_NEON)
    for (; (widens || narrows) && i + 4 <= count; i += 4) {
        if constexpr (widens) {
            vst1q_f32(to + i, vcvt_f32_f16(vld1_f16(reinterpret_cast<const float16_t*>(from + i))));
        } else if constexpr (narrows) {
            vst1_f16(reinterpret_cast<float16_t*>(to + i), vcvt_f16_f32(vld1q_f32(from + i)));
        }
    }
#endif
    return i;
}

/// A cast's input never repeats along a row.
template <class From, class To>
void cast_rows(const Map& map) {
    for (int64_t row = 0; row < map.rows; ++row) {
        const From* from =
            static_cast<const From*>(map.inputs[0].data) + row * map.inputs[0].row_stride;
        To* to = output_row<To>(map, row);
        const int64_t done = convert_natively(from, to, map.columns);
        scalar_run(
            to + done, map.columns - done, [](From x) { return convert<To>(widen(x)); },
            from + done);
    }
}

template <class In, class Out, class Formula>
TANDEM_INLINE void map_with_scales(const Map& map, Formula formula) {
    const bool uniform = map.inputs[1].repeats && map.inputs[2].repeats && !map.inputs[0].repeats;
    for (int64_t row = 0; row < map.rows; ++row) {
        const auto first = [&]<class T>(int input, T) {
            return static_cast<const T*>(map.inputs[input].data) +
                   row * map.inputs[input].row_stride;
        };
        if (uniform) {
            const auto with_both = [formula, scale = *first(1, 0.0F), zero = *first(2, 0.0F)](
                                       In x) { return formula(x, scale, zero); };
            scalar_run(output_row<Out>(map, row), map.columns, with_both, first(0, In{}));
        } else {
            scalar_row(output_row<Out>(map, row), map.columns, formula,
                       RunReader<In>(map.inputs[0], row), RunReader<float>(map.inputs[1], row),
                       RunReader<float>(map.inputs[2], row));
        }
    }
}

/// With one scale and one zero point, which is a whole number of the type.
template <class To>
void quantize_to_bytes(const Map& map) {
    // An i8 is made as the u8 that is 128 greater.
    constexpr int flip = std::is_signed_v<To> ? 128 : 0;
    const float scale = *static_cast<const float*>(map.inputs[1].data);
    const auto zero = static_cast<int>(*static_cast<const float*>(map.inputs[2].data));
    const auto block = [&](const float* from, Byte* to) {
        WordRun words[4];
        TANDEM_FOR (v, 4) {
            const FloatRun x = floats_from(from + v * run_words) / scale;
            words[v] = ((rounded(raised_to(x, FloatRun{} - 512)) + zero) & (x == x)) + flip;
        }
        write_at(to, packed(words) ^ static_cast<Byte>(flip));
    };
    for (int64_t row = 0; row < map.rows; ++row) {
        in_blocks<run_bytes>(
            static_cast<const float*>(map.inputs[0].data) + row * map.inputs[0].row_stride,
            output_row<Byte>(map, row), map.columns, block);
    }
}

template <class To>
void quantize_rows(const Map& map) {
    if constexpr (sizeof(To) == 1) {
        const auto is_one = [&](const MapInput& input) {
            return input.repeats && (map.rows == 1 || input.row_stride == 0);
        };
        if (is_one(map.inputs[1]) && is_one(map.inputs[2]) && !map.inputs[0].repeats) {
            return quantize_to_bytes<To>(map);
        }
    }
    map_with_scales<float, To>(map, [](float x, float scale, float zero) {
        const float value = __builtin_nearbyintf(x / scale) + zero;
        if constexpr (sizeof(To) == 4) {
            return saturate<To>(value);
        } else {
            // The same, in a form that compilers vectorise.
            constexpr float lowest = std::numeric_limits<To>::min();
            constexpr float highest = std::numeric_limits<To>::max();
            const float raised = value > lowest ? value : lowest;
            const float clamped = raised < highest ? raised : highest;
            return static_cast<To>(static_cast<int>(__builtin_isnan(value) ? 0.0F : clamped));
        }
    });
}

template <class From>
void dequantize_rows(const Map& map) {
    map_with_scales<From, float>(map, [](From x, float scale, float zero) {
        return (static_cast<float>(x) - zero) * scale;
    });
}

template <class T>
constexpr bool is_quantized = std::is_integral_v<T> && sizeof(T) <= 4;

template <class Choose>
MapFunction for_stored_type(DType dtype, Choose choose) {
    switch (dtype) {
    case DType::f16:
        return choose(Half{});
    case DType::bf16:
        return choose(BFloat{});

    case DType::boolean:
        return choose(Bool{});
    default:
        return for_type<MapFunction>(dtype, choose);
    }
}

}  // namespace

MapFunction quantize(DType to) {
    return for_type<MapFunction>(to, []<class To>(To) -> MapFunction {
        if constexpr (is_quantized<To>) {
            return quantize_rows<To>;
        }
        return nullptr;
    });
}

MapFunction dequantize(DType from) {
    return for_type<MapFunction>(from, []<class From>(From) -> MapFunction {
        if constexpr (is_quantized<From>) {
            return dequantize_rows<From>;
        }
        return nullptr;
    });
}

MapFunction cast(DType from, DType to) {
    return for_stored_type(from, [to]<class From>(From) {
        return for_stored_type(to, []<class To>(To) -> MapFunction { return cast_rows<From, To>; });
    });
}

}  // namespace tandem::cpu::TANDEM_ISA
