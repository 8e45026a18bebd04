#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <tandem/dtype.hpp>
#include <vector>

namespace tandem {

/// The extents of a row-major tensor, outermost first. The rank is 0 to 8.
class TANDEM_API Shape {
public:
    static constexpr int max_rank = 8;

    Shape() = default;
    Shape(std::initializer_list<std::int64_t> extents);
    Shape(const std::vector<std::int64_t>& extents);
    explicit Shape(std::span<const std::int64_t> extents);

    int rank() const { return rank_; }

    /// The number of elements. Throws if an extent is negative or the product overflows.
    std::int64_t count() const;

    /// The extent of an axis. A negative axis counts from the end.
    std::int64_t operator[](int axis) const { return extents_[place(axis)]; }
    std::int64_t& operator[](int axis) { return extents_[place(axis)]; }

    const std::int64_t* begin() const { return extents_.data(); }
    const std::int64_t* end() const { return extents_.data() + rank_; }

    /// Adds an innermost axis.
    void push_back(std::int64_t extent);

    bool operator==(const Shape&) const = default;

private:
    std::size_t place(int axis) const {
        if (axis < -rank_ || axis >= rank_) {
            no_such_axis(axis);
        }
        return static_cast<std::size_t>(axis < 0 ? axis + rank_ : axis);
    }
    [[noreturn]] void no_such_axis(int axis) const;

    std::array<std::int64_t, max_rank> extents_{};
    int rank_ = 0;
};

/// All that is known of a tensor but its values.
struct TANDEM_API TensorType {
    DType dtype = DType::f32;
    Shape shape{};

    /// The size of such a tensor. Throws if it is not a possible size.
    std::size_t bytes() const;

    bool operator==(const TensorType&) const = default;
};

/// "[1, 3, 224, 224]"
TANDEM_API std::string to_string(const Shape& shape);

/// "f32[1, 3, 224, 224]"
TANDEM_API std::string to_string(const TensorType& type);

}  // namespace tandem
