// Following a tensor's elements through reshapes, transposes and slices, without moving any.
#pragma once

#include <optional>
#include <vector>

#include "op.hpp"

namespace tandem {

/// Where elements lie in another tensor, in their own order. It has no shape, so a reshape leaves
/// it as it is: one axis may be several runs, and one run several axes.
class ElementMap {
public:
    /// `columns` neighbours from `offset` on, in each of `rows` that are `pitch` apart.
    ElementMap(int64_t rows, int64_t pitch, int64_t offset, int64_t columns);

    /// Applies a Reshape, a Transpose or a Slice of elements that have a shape. False if the result
    /// is no such map.
    bool follow(const Op& op, const Shape& shape);

    int64_t offset() const { return offset_; }

    /// The stride of each axis of a shape, if each has one. It is 0 for an extent of 1.
    std::optional<PerAxis> strides(const Shape& shape) const;

private:
    struct Run {
        int64_t count;
        int64_t stride;
    };
    using Runs = std::vector<Run>;

    std::optional<std::vector<Runs>> by_axis(const Shape& shape) const;
    void assign(const std::vector<Runs>& axes);

    Runs runs_;  ///< The outermost first. None has one element, or continues its neighbour.
    int64_t offset_;
};

}  // namespace tandem
