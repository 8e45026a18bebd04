#include "array.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <random>

namespace tandem::test {
namespace {

bool is_signed(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }
int bits_in(DType dtype) {
    return dtype == DType::boolean ? 1 : 8 * static_cast<int>(size_of(dtype));
}

/// A 16-bit float, from the definition of its fields.
Real decode_short_float(std::uint64_t bits, int fraction_bits) {
    const int all_ones = (1 << (15 - fraction_bits)) - 1;
    const int exponent = static_cast<int>(bits >> fraction_bits) & all_ones;
    const double fraction =
        static_cast<double>(bits & ((1 << fraction_bits) - 1)) / (1 << fraction_bits);
    const Real size = exponent == all_ones ? (fraction == 0 ? inf : nan)
                                           : std::ldexp(fraction + (exponent > 0 ? 1 : 0),
                                                        std::max(exponent, 1) - all_ones / 2);
    return (bits & 0x8000) != 0 ? -size : size;
}

Real decode(std::uint64_t bits, DType dtype) {
    switch (dtype) {
    case DType::f32:
        return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case DType::f64:
        return std::bit_cast<double>(bits);
    case DType::f16:
    case DType::bf16:
        return decode_short_float(bits, dtype == DType::f16 ? 10 : 7);
    default:
        const auto value = static_cast<Real>(bits);
        return is_signed(dtype) && value > highest(dtype) ? value - std::ldexp(1.0L, bits_in(dtype))
                                                          : value;
    }
}

/// The value must be one that the type holds, except for f32, to which it is rounded.
std::uint64_t encode(Real value, DType dtype) {
    if (dtype == DType::f32) {
        return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    }
    if (dtype == DType::f64) {
        return std::bit_cast<std::uint64_t>(static_cast<double>(value));
    }
    if (dtype == DType::f16 || dtype == DType::bf16) {
        std::uint64_t bits = 0;  // Larger bits are larger values, with NaN last.
        for (std::uint64_t bit = 0x4000; bit > 0; bit /= 2) {
            bits |= std::isnan(value) || decode(bits | bit, dtype) <= std::abs(value) ? bit : 0;
        }
        return bits | (std::signbit(value) ? 0x8000 : 0);
    }
    return value < 0 ? static_cast<std::uint64_t>(static_cast<int64_t>(value))
                     : static_cast<std::uint64_t>(value);
}

std::mt19937_64 engine(1);

}  // namespace

int64_t Array::place_of(const Index& index) const {
    int64_t place = 0;
    for (int axis = 0; axis < shape.rank(); ++axis) {
        place = place * shape[axis] +
                (shape[axis] == 1 ? 0 : index[index.size() - shape.rank() + axis]);
    }
    return place;
}

void for_each_index(const Shape& shape, const std::function<void(const Index&)>& visit) {
    Index index(shape.rank());
    for (int64_t left = shape.count(); left > 0; --left) {
        visit(index);
        for (int axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
            index[axis] = 0;
        }
    }
}

Array generate(const Shape& shape, DType dtype, const std::function<Real(const Index&)>& value) {
    Array array{shape, {}, dtype};
    for_each_index(shape, [&](const Index& index) { array.values.push_back(value(index)); });
    return array;
}

void restart_random() { engine.seed(1); }

Array random(const Shape& shape, DType dtype) {
    const int fraction_bits = dtype == DType::f16 || dtype == DType::bf16 ? 7 : 23;
    return generate(shape, dtype, [&](const Index&) {
        return dtype <= DType::f64 ? std::ldexp(static_cast<Real>(engine() >> (63 - fraction_bits)),
                                                -fraction_bits) -
                                         1
                                   : decode(engine() >> (64 - bits_in(dtype)), dtype);
    });
}

Array counting(const Shape& shape, Real first, DType dtype) {
    return generate(shape, dtype, [&](const Index&) { return first++; });
}

Real lowest(DType dtype) {
    return dtype <= DType::f64 ? -inf : is_signed(dtype) ? -highest(dtype) - 1 : 0;
}

Real highest(DType dtype) {
    return dtype <= DType::f64 ? inf
                               : std::ldexp(1.0L, bits_in(dtype) - (is_signed(dtype) ? 1 : 0)) - 1;
}

Tensor upload(const Device& device, const Array& array) {
    const size_t size = size_of(array.dtype);
    std::vector<std::byte> bytes(array.values.size() * size);
    for (size_t i = 0; i < array.values.size(); ++i) {
        const std::uint64_t bits = encode(array.values[i], array.dtype);
        std::memcpy(&bytes[i * size], &bits, size);
    }
    return Tensor::from_bytes(device, {array.dtype, array.shape}, bytes);
}

Array download(const Tensor& tensor) {
    const size_t size = size_of(tensor.dtype());
    std::vector<std::byte> bytes(tensor.type().bytes());
    tensor.read_bytes(bytes);
    Array array{tensor.shape(), {}, tensor.dtype()};
    for (size_t at = 0; at < bytes.size(); at += size) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, &bytes[at], size);
        array.values.push_back(decode(bits, tensor.dtype()));
    }
    return array;
}

std::string difference(const Array& actual, const Array& expected, const Tolerance& tolerance) {
    const TensorType type{actual.dtype, actual.shape};
    if (const TensorType wanted{expected.dtype, expected.shape}; type != wanted) {
        return fmt::format("the result is {}, not {}", to_string(type), to_string(wanted));
    }
    Real largest = 0;
    for (const Real value : expected.values) {
        largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    }
    for (size_t i = 0; i < actual.values.size(); ++i) {
        const Real got = actual.values[i];
        const Real wanted = type.dtype == DType::f32 ? static_cast<float>(expected.values.at(i))
                                                     : expected.values.at(i);
        const Real allowed = tolerance.relative * std::abs(wanted) + tolerance.absolute +
                             tolerance.of_largest * largest;
        const bool close = std::isfinite(wanted) && std::abs(got - wanted) <= allowed;
        if (!close && got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
            return fmt::format("element {} of {} is {:.10g}, not {:.10g}", i, to_string(type),
                               static_cast<double>(got), static_cast<double>(wanted));
        }
    }
    return "";
}

}  // namespace tandem::test
