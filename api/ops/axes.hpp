#pragma once

#include <bitset>

#include "internals.hpp"

namespace tandem {

using AxisSet = std::bitset<Shape::max_rank>;

/// The axes as a set. Throws if one is out of range or named twice.
inline AxisSet axis_set(const Axes& axes, int rank) {
    AxisSet set;
    for (const int64_t axis : axes) {
        const int place = checked_axis(axis, rank);
        require(!set[place], "axis {} is named twice", place);
        set[place] = true;
    }
    return set;
}

/// The shape with those axes left out.
inline Shape without_axes(const Shape& shape, AxisSet axes) {
    Shape result;
    for (int axis = 0; axis < shape.rank(); ++axis) {
        if (!axes[axis]) {
            result.push_back(shape[axis]);
        }
    }
    return result;
}

/// The axes [first, last).
inline Axes axis_range(int first, int last) {
    Axes axes;
    for (int axis = first; axis < last; ++axis) {
        axes.push_back(axis);
    }
    return axes;
}

}  // namespace tandem
