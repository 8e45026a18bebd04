#include <algorithm>
#include <cmath>
#include <cstring>

#include "folding.hpp"
#include "tensor_memory.hpp"

namespace tandem {
namespace {

void check_size(const TensorType& type, size_t bytes) {
    const size_t element = size_of(type.dtype);
    require(bytes % element == 0, "{} bytes are not a whole number of {} values", bytes,
            type.dtype);
    require(bytes == type.bytes(), "a tensor of {} has {} values, not {}", type, type.shape.count(),
            bytes / element);
}

bool has_wide_truths(const TensorType& type, std::span<const std::byte> bytes) {
    if (type.dtype != DType::boolean) {
        return false;
    }
    std::uint64_t bits = 0;
    for (std::uint64_t word = 0; bytes.size() >= sizeof(word);
         bytes = bytes.subspan(sizeof(word))) {
        std::memcpy(&word, bytes.data(), sizeof(word));
        bits |= word;
    }
    return (bits & 0xfefefefefefefefe) != 0 ||
           std::ranges::any_of(bytes, [](std::byte b) { return b > std::byte{1}; });
}

/// Any byte but 0 is true, and is stored as 1.
void write_values(const Tensor& tensor, std::span<const std::byte> bytes) {
    std::vector<std::byte> truths;
    if (has_wide_truths(tensor.type(), bytes)) {
        std::ranges::transform(bytes, std::back_inserter(truths),
                               [](std::byte b) { return std::min(b, std::byte{1}); });
        bytes = truths;
    }
    buffer_of(tensor)->write(0, bytes);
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

Tensor wrapped(const Device& device, const TensorType& type, std::span<const std::byte> bytes,
               HostBuffer::Access access, std::shared_ptr<const void> owner) {
    require(
        is_host(device),
        "only the CPU can use memory in place, not {}; wrap it there, and copy it with Tensor::to",
        device.info().id);
    require(bytes.data() != nullptr || bytes.empty(), "the memory to wrap is null");
    require(reinterpret_cast<std::uintptr_t>(bytes.data()) % size_of(type.dtype) == 0,
            "memory for {} values must be aligned to {} bytes", type.dtype, size_of(type.dtype));
    check_size(type, bytes.size());
    require(!has_wide_truths(type, bytes),
            "each byte of a bool tensor must be 0 or 1, for it to be used in place");
    return Internals::tensor(
        {type, device, std::make_shared<HostBuffer>(bytes, access, std::move(owner))});
}

}  // namespace

Tensor allocate_tensor(const Device& device, const TensorType& type) {
    Backend& backend = backend_of(device);
    return Internals::tensor({type, device,
                              Internals::of(device).folds
                                  ? FoldingLimit::allocate(backend, type.bytes())
                                  : backend.allocate(type.bytes())});
}

BufferPtr buffer_of(const Tensor& tensor) {
    require(!is_traced(tensor), "a traced tensor has no values; they exist only when a Plan runs");
    const auto& state = Internals::of(tensor);
    return state.constant ? state.constant->values() : state.buffer;
}

std::vector<TensorType> types_of(std::span<const Tensor> tensors) {
    std::vector<TensorType> types;
    types.reserve(tensors.size());
    for (const Tensor& tensor : tensors) {
        types.push_back(tensor.type());
    }
    return types;
}

bool overlap(const Tensor& a, const Tensor& b) { return buffer_of(a)->overlaps(*buffer_of(b)); }

ConstantPtr constant_of(const Tensor& tensor, Constant::Origin origin) {
    const ConstantPtr& own = Internals::of(tensor).constant;
    return own ? own : std::make_shared<Constant>(tensor.type(), host_buffer_of(tensor), origin);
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

void copy_into(const Tensor& source, const Tensor& target) {
    if (is_host(target.device())) {
        source.read_bytes(host_buffer_of(target)->bytes());
    } else if (is_host(source.device())) {
        buffer_of(target)->write(0, host_buffer_of(source)->bytes());
    } else {
        const HostBuffer staged(source.type().bytes());
        source.read_bytes(staged.bytes());
        buffer_of(target)->write(0, staged.bytes());
    }
}

Tensor copy_of(const Tensor& tensor, const Device& device) {
    Tensor copy = allocate_tensor(device, tensor.type());
    copy_into(tensor, copy);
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
    check_size(type, bytes.size());
    Tensor tensor = allocate_tensor(device, type);
    write_values(tensor, bytes);
    return tensor;
}

Tensor Tensor::wrap_bytes(const Device& device, const TensorType& type, std::span<std::byte> bytes,
                          std::shared_ptr<const void> owner) {
    return wrapped(device, type, bytes, HostBuffer::Access::writable, std::move(owner));
}

Tensor Tensor::wrap_const_bytes(const Device& device, const TensorType& type,
                                std::span<const std::byte> bytes,
                                std::shared_ptr<const void> owner) {
    return wrapped(device, type, bytes, HostBuffer::Access::read_only, std::move(owner));
}

Tensor Tensor::full(const Device& device, const TensorType& type, Scalar value) {
    return broadcast_to(scalar_tensor(device, type.dtype, value), type.shape);
}

const TensorType& Tensor::type() const { return Internals::of(*this).type; }

const Device& Tensor::device() const { return Internals::of(*this).device; }

void* Tensor::data() const {
    require(is_host(device()), "a tensor on {} has no address on the host; move it with Tensor::to",
            device().info().id);
    return host_buffer_of(*this)->data();
}

bool Tensor::is_writable() const { return buffer_of(*this)->is_writable(); }

Tensor Tensor::to(const Device& device) const {
    return is_traced(*this) || this->device() == device ? *this : copy_of(*this, device);
}

void Tensor::read_bytes(std::span<std::byte> bytes) const {
    check_size(type(), bytes.size());
    buffer_of(*this)->read(0, bytes);
}

void Tensor::write_bytes(std::span<const std::byte> bytes) {
    require(is_writable(), "the tensor is read-only");
    check_size(type(), bytes.size());
    write_values(*this, bytes);
}

void Tensor::expect_dtype(DType dtype) const {
    require(dtype == this->dtype(), "the tensor holds {}, not {}; cast it", this->dtype(), dtype);
}

}  // namespace tandem
