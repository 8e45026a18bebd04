#pragma once

#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <tandem/device.hpp>
#include <tandem/shape.hpp>
#include <variant>
#include <vector>

namespace tandem {

template <class Range>
concept ElementRange = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                       Element<std::ranges::range_value_t<Range>>;

/// A number that takes the type of the tensor that it meets. An integer type must hold it exactly.
class Scalar {
public:
    template <Element T>
    Scalar(T value) {
        if constexpr (std::is_floating_point_v<T>) {
            value_ = static_cast<double>(value);
        } else if constexpr (std::is_signed_v<T>) {
            value_ = static_cast<std::int64_t>(value);
        } else {
            value_ = static_cast<std::uint64_t>(value);
        }
    }

private:
    friend Internals;
    std::variant<double, std::int64_t, std::uint64_t> value_;
};

/// A cheap shared handle to a dense row-major array on a device.
class TANDEM_API Tensor {
public:
    /// A handle to nothing, to be assigned later. Any other use of it throws.
    Tensor() = default;

    /// Copies the values to the device. Their C++ type gives the DType.
    template <ElementRange Range>
    static Tensor from(const Device& device, const Shape& shape, const Range& values) {
        return from_bytes(device, {dtype_of<std::ranges::range_value_t<Range>>(), shape},
                          bytes_of(values));
    }

    template <Element T>
    static Tensor from(const Device& device, const Shape& shape, std::initializer_list<T> values) {
        return from(device, shape, std::span(values.begin(), values.size()));
    }

    static Tensor from_bytes(const Device& device, const TensorType& type,
                             std::span<const std::byte> bytes);

    /// A tensor over your own memory, with no copy. The device must be the CPU, though a plan on
    /// any device takes such tensors. The memory must outlast them, and if it is const they are
    /// read-only.
    template <ElementRange Range>
        requires std::ranges::borrowed_range<Range>
    static Tensor wrap(const Device& device, const Shape& shape, Range&& values) {
        const TensorType type{dtype_of<std::ranges::range_value_t<Range>>(), shape};
        const std::span elements(std::ranges::data(values), std::ranges::size(values));
        if constexpr (std::is_const_v<typename decltype(elements)::element_type>) {
            return wrap_const_bytes(device, type, std::as_bytes(elements));
        } else {
            return wrap_bytes(device, type, std::as_writable_bytes(elements));
        }
    }

    /// The bytes must be aligned to the element's size. `owner` is held while anything uses them.
    static Tensor wrap_bytes(const Device& device, const TensorType& type,
                             std::span<std::byte> bytes, std::shared_ptr<const void> owner = {});
    static Tensor wrap_const_bytes(const Device& device, const TensorType& type,
                                   std::span<const std::byte> bytes,
                                   std::shared_ptr<const void> owner = {});

    /// A tensor with one value everywhere.
    static Tensor full(const Device& device, const TensorType& type, Scalar value);

    const TensorType& type() const;
    const Shape& shape() const { return type().shape; }
    DType dtype() const { return type().dtype; }
    const Device& device() const;

    /// The elements of a tensor on the CPU, valid while any handle to them is.
    void* data() const;

    /// False for a tensor over const memory, which nothing may write through `data` either.
    bool is_writable() const;

    /// This tensor if it is on that device, and otherwise a copy there.
    Tensor to(const Device& device) const;

    /// Waits for the device, and gives a tensor on the CPU with the same elements, to read or to
    /// write. Where the two share memory, nothing is copied. The device cannot use this tensor
    /// until every handle to that one has gone.
    Tensor map() const;

    /// Waits for the device, and gives the values. T must be the tensor's own type.
    template <Element T>
    std::vector<T> to_vector() const {
        expect_dtype(dtype_of<T>());
        using Stored = std::conditional_t<std::is_same_v<T, bool>, unsigned char, T>;
        std::vector<Stored> values(static_cast<std::size_t>(shape().count()));
        read_bytes(std::as_writable_bytes(std::span(values)));
        if constexpr (std::is_same_v<T, bool>) {
            return {values.begin(), values.end()};
        } else {
            return values;
        }
    }

    /// Waits for the device, and copies the elements to memory of exactly their size.
    void read_bytes(std::span<std::byte> bytes) const;

    /// Overwrites the values, for every handle to them. Work already started sees the old ones.
    template <ElementRange Range>
    void write(const Range& values) {
        expect_dtype(dtype_of<std::ranges::range_value_t<Range>>());
        write_bytes(bytes_of(values));
    }

    void write_bytes(std::span<const std::byte> bytes);

private:
    friend Internals;
    struct TANDEM_HIDDEN State;
    explicit Tensor(std::shared_ptr<const State> state) : state_(std::move(state)) {}

    template <class Range>
    static std::span<const std::byte> bytes_of(const Range& values) {
        return std::as_bytes(std::span(std::ranges::data(values), std::ranges::size(values)));
    }

    void expect_dtype(DType dtype) const;

    std::shared_ptr<const State> state_;
};

}  // namespace tandem
