#include "operators/probe.hpp"

#include <bit>
#include <cmath>
#include <cstring>

namespace tandem::opencl {
namespace {

/// The bits of a zero or a normal number that the type holds exactly.
std::uint32_t encode(double value, DType dtype) {
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    if (dtype == DType::f16) {
        return value == 0 ? 0 : (bits >> 16 & 0x8000) | ((bits & 0x7fffffff) - 0x38000000) >> 13;
    }
    return dtype == DType::bf16  ? bits >> 16
           : dtype == DType::f32 ? bits
                                 : static_cast<std::uint32_t>(static_cast<std::int32_t>(value));
}

double decode(std::uint32_t bits, DType dtype) {
    if (dtype == DType::f16) {
        return std::bit_cast<float>((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112;
    }
    return is_float(dtype) ? double{std::bit_cast<float>(dtype == DType::bf16 ? bits << 16 : bits)}
                           : static_cast<std::int32_t>(bits);
}

}  // namespace

int scattered(int64_t index) {
    return static_cast<int>(static_cast<std::uint32_t>(index * (index + 12345) * 2654435761U) /
                            613566757U);
}

bool gives(Backend& backend, const Kernel& kernel, const Request& request, const Elements& elements,
           double tolerance) {
    std::vector<BufferPtr> buffers;
    std::vector<Place> places;
    for (const TensorType& input : request.inputs) {
        const size_t size = size_of(input.dtype);
        std::vector<std::byte> bytes(input.bytes());
        for (int64_t i = 0; i < input.shape.count(); ++i) {
            const std::uint64_t bits = encode(elements(places.size(), i), input.dtype);
            std::memcpy(&bytes[i * size], &bits, size);
        }
        places.push_back({buffers.emplace_back(backend.allocate(bytes.size())).get()});
        places.back().buffer->write(0, bytes);
    }

    std::vector<std::byte> bytes(request.output.bytes(), std::byte{0x7f});
    const BufferPtr output = backend.allocate(bytes.size());
    output->write(0, bytes);
    backend.run_once(kernel, places, {output.get()});
    output->read(0, bytes);
    const size_t size = size_of(request.output.dtype);
    bool right = true;
    for (int64_t i = 0; right && i < request.output.shape.count(); ++i) {
        std::uint32_t bits = 0;
        std::memcpy(&bits, &bytes[i * size], size);
        right =
            std::abs(decode(bits, request.output.dtype) - elements(places.size(), i)) <= tolerance;
    }
    return right;
}

}  // namespace tandem::opencl
