#include "types.hpp"

#include <algorithm>

#include "fail.hpp"

namespace tandem {
namespace {

struct DTypeFacts {
    const char* name;
    size_t size;
};

const DTypeFacts& facts(DType dtype) {
    static constexpr DTypeFacts table[] = {
        {"f32", 4}, {"f16", 2}, {"bf16", 2}, {"f64", 8}, {"bool", 1}, {"i8", 1},  {"i16", 2},
        {"i32", 4}, {"i64", 8}, {"u8", 1},   {"u16", 2}, {"u32", 4},  {"u64", 8},
    };
    const auto index = static_cast<size_t>(dtype);
    require(index < std::size(table), "{} is not a DType", index);
    return table[index];
}

// Far more than any memory, and small enough that sums of sizes in bytes cannot overflow.
constexpr int64_t max_count = int64_t{1} << 56;

}  // namespace

size_t size_of(DType dtype) { return facts(dtype).size; }

std::string to_string(DType dtype) { return facts(dtype).name; }

DType bits_type(DType dtype) {
    return static_cast<DType>(static_cast<int>(DType::u8) + std::countr_zero(size_of(dtype)));
}

Shape::Shape(std::initializer_list<int64_t> extents)
    : Shape(std::span(extents.begin(), extents.size())) {}

Shape::Shape(const std::vector<int64_t>& extents) : Shape(std::span(extents)) {}

Shape::Shape(std::span<const int64_t> extents) : rank_(static_cast<int>(extents.size())) {
    require(extents.size() <= max_rank, "a tensor has at most {} axes, not {}", max_rank,
            extents.size());
    std::copy(extents.begin(), extents.end(), extents_.begin());
}

int64_t Shape::count() const {
    // Zero extents are left out of the bound, so that an empty tensor's strides fit too.
    int64_t product = 1;
    bool empty = false;
    for (const int64_t extent : *this) {
        require(extent >= 0, "the shape {} has a negative extent", *this);
        const bool overflow =
            __builtin_mul_overflow(product, std::max<int64_t>(extent, 1), &product);
        require(!overflow && product <= max_count, "the shape {} has too many elements", *this);
        empty = empty || extent == 0;
    }
    return empty ? 0 : product;
}

void Shape::push_back(int64_t extent) {
    require(rank_ < max_rank, "a tensor has at most {} axes", max_rank);
    extents_[static_cast<size_t>(rank_++)] = extent;
}

void Shape::no_such_axis(int axis) const {
    fail(ErrorCode::invalid_argument, "the shape {} has no axis {}", *this, axis);
}

size_t TensorType::bytes() const { return static_cast<size_t>(shape.count()) * size_of(dtype); }

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string to_string(const TensorType& type) {
    return to_string(type.dtype) + to_string(type.shape);
}

int64_t count_between(const Shape& shape, int first, int last) {
    return axes_between(shape, first, last).count();
}

Shape axes_between(const Shape& shape, int first, int last) {
    return Shape(std::span(shape.begin() + first, shape.begin() + last));
}

Shape joined(std::initializer_list<Shape> parts) {
    Shape result;
    for (const Shape& part : parts) {
        for (const int64_t extent : part) {
            result.push_back(extent);
        }
    }
    return result;
}

PerAxis filled(int rank, int64_t value) {
    PerAxis result;
    for (int axis = 0; axis < rank; ++axis) {
        result.push_back(value);
    }
    return result;
}

Shape with_rank(const Shape& shape, int rank) {
    return joined({filled(rank - shape.rank(), 1), shape});
}

PerAxis dense_strides(const Shape& shape) {
    PerAxis strides = shape;
    int64_t stride = 1;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
        strides[axis] = stride;
        stride *= shape[axis];
    }
    return strides;
}

Shape broadcast(const Shape& a, const Shape& b) {
    if (a == b) {
        return a;
    }
    const int rank = std::max(a.rank(), b.rank());
    const Shape other = with_rank(b, rank);
    Shape result = with_rank(a, rank);
    for (int axis = 0; axis < rank; ++axis) {
        require(result[axis] == other[axis] || result[axis] == 1 || other[axis] == 1,
                "the shapes {} and {} do not broadcast: {} is neither 1 nor {}", a, b, other[axis],
                result[axis]);
        if (result[axis] == 1) {
            result[axis] = other[axis];
        }
    }
    return result;
}

int checked_axis(int64_t axis, int rank) {
    require(axis >= -rank && axis < rank, "axis {} is out of range for a tensor of rank {}", axis,
            rank);
    return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace tandem
