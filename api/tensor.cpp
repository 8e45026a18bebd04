#include <algorithm>
#include <cmath>

#include "internals.hpp"

namespace tandem {
namespace {

void check_size(const TensorType& type, size_t bytes) {
    const size_t element = size_of(type.dtype);
    require(bytes % element == 0, "{} bytes are not a whole number of {} values", bytes,
            type.dtype);
    require(bytes == type.bytes(), "a tensor of {} has {} values, not {}", type, type.shape.count(),
            bytes / element);
}

void check_contents(const TensorType& type, std::span<const std::byte> bytes) {
    check_size(type, bytes.size());
    require(
        type.dtype != DType::boolean ||
            std::all_of(bytes.begin(), bytes.end(), [](std::byte b) { return b <= std::byte{1}; }),
        "each byte of a bool tensor must be 0 or 1");
}

/// The value's low bytes, if an integer type or bool holds it exactly.
template <class Number>
std::uint64_t integer_bits(Number value, DType dtype) {
    const int bits = dtype == DType::boolean ? 1
                                             : static_cast<int>(8 * size_of(dtype)) -
                                                   (is_signed_integer(dtype) ? 1 : 0);
    const auto exact = static_cast<long double>(value);
    const long double limit = std::ldexp(1.0L, bits);
    require(exact == std::trunc(exact) && exact < limit &&
                exact >= (is_signed_integer(dtype) ? -limit : 0),
            "the number {} does not fit the type {}", value, dtype);
    return exact < 0 ? static_cast<std::uint64_t>(static_cast<int64_t>(value))
                     : static_cast<std::uint64_t>(value);
}

}  // namespace

Tensor allocate_tensor(const Device& device, const TensorType& type) {
    return Internals::tensor({type, device, backend_of(device).allocate(type.bytes())});
}

BufferPtr buffer_of(const Tensor& tensor) {
    require(!is_traced(tensor), "a traced tensor has no values; they exist only when a Plan runs");
    const auto& state = Internals::of(tensor);
    return state.constant ? state.constant->values() : state.buffer;
}

ConstantPtr constant_of(const Tensor& tensor) {
    const ConstantPtr& own = Internals::of(tensor).constant;
    return own ? own : std::make_shared<Constant>(tensor.type(), host_buffer_of(tensor));
}

Tensor tensor_of(const Device& host, const ConstantPtr& constant) {
    return Internals::tensor({.type = constant->type(), .device = host, .constant = constant});
}

HostBufferPtr host_buffer_of(const Tensor& tensor) {
    return std::static_pointer_cast<HostBuffer>(buffer_of(tensor));
}

BufferPtr usable_buffer(const Tensor& tensor) {
    const Device& device = tensor.device();
    return is_host(device) ? backend_of(device).adopt(host_buffer_of(tensor), tensor.dtype())
                           : buffer_of(tensor);
}

Tensor copy_of(const Tensor& tensor, const Device& device) {
    Tensor copy = allocate_tensor(device, tensor.type());
    if (is_host(device)) {
        tensor.read_bytes(host_buffer_of(copy)->bytes());
    } else if (is_host(tensor.device())) {
        buffer_of(copy)->write(0, host_buffer_of(tensor)->bytes());
    } else {
        const HostBuffer staged(tensor.type().bytes());
        tensor.read_bytes(staged.bytes());
        buffer_of(copy)->write(0, staged.bytes());
    }
    return copy;
}

Tensor scalar_tensor(const Device& device, DType dtype, Scalar value) {
    const auto make = [&](auto number) {
        if (dtype == DType::f64) {
            return Tensor::from(device, {}, {static_cast<double>(number)});
        }
        if (is_float(dtype)) {
            const Tensor single = Tensor::from(device, {}, {static_cast<float>(number)});
            return dtype == DType::f32 ? single : cast(single, dtype);
        }
        static_assert(std::endian::native == std::endian::little);
        const std::array bits{integer_bits(number, dtype)};
        return Tensor::from_bytes(device, {dtype},
                                  std::as_bytes(std::span(bits)).first(size_of(dtype)));
    };
    return std::visit(make, Internals::of(value));
}

Tensor Tensor::from_bytes(const Device& device, const TensorType& type,
                          std::span<const std::byte> bytes) {
    check_contents(type, bytes);
    Tensor tensor = allocate_tensor(device, type);
    buffer_of(tensor)->write(0, bytes);
    return tensor;
}

Tensor Tensor::full(const Device& device, const TensorType& type, Scalar value) {
    return broadcast_to(scalar_tensor(device, type.dtype, value), type.shape);
}

const TensorType& Tensor::type() const { return Internals::of(*this).type; }

const Device& Tensor::device() const { return Internals::of(*this).device; }

Tensor Tensor::to(const Device& device) const {
    return is_traced(*this) || this->device() == device ? *this : copy_of(*this, device);
}

void Tensor::read_bytes(std::span<std::byte> bytes) const {
    check_size(type(), bytes.size());
    buffer_of(*this)->read(0, bytes);
}

void Tensor::write_bytes(std::span<const std::byte> bytes) {
    check_contents(type(), bytes);
    buffer_of(*this)->write(0, bytes);
}

void Tensor::expect_dtype(DType dtype) const {
    require(dtype == this->dtype(), "the tensor holds {}, not {}; cast it", this->dtype(), dtype);
}

}  // namespace tandem
