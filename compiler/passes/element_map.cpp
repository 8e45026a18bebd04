#include "passes/element_map.hpp"

namespace tandem {

ElementMap::ElementMap(int64_t rows, int64_t pitch, int64_t offset, int64_t columns)
    : offset_(offset) {
    assign({{{rows, pitch}, {columns, 1}}});
}

void ElementMap::assign(const std::vector<Runs>& axes) {
    runs_.clear();
    for (const Runs& axis : axes) {
        for (const Run& run : axis) {
            if (run.count > 1 && !runs_.empty() && runs_.back().stride == run.count * run.stride) {
                runs_.back() = {runs_.back().count * run.count, run.stride};
            } else if (run.count > 1) {
                runs_.push_back(run);
            }
        }
    }
}

std::optional<std::vector<ElementMap::Runs>> ElementMap::by_axis(const Shape& shape) const {
    std::vector<Runs> axes(shape.rank());
    Runs left = runs_;
    auto run = left.begin();
    for (int axis = 0; axis < shape.rank(); ++axis) {
        for (int64_t extent = shape[axis]; extent > 1;) {
            if (extent % run->count == 0) {
                extent /= run->count;
                axes[axis].push_back(*run++);
            } else if (run->count % extent == 0) {
                run->count /= extent;
                axes[axis].push_back({extent, run->count * run->stride});
                extent = 1;
            } else {
                return std::nullopt;
            }
        }
    }
    return axes;
}

bool ElementMap::follow(const Op& op, const Shape& shape) {
    if (std::holds_alternative<Reshape>(op)) {
        return true;
    }
    const auto before = by_axis(shape);
    if (!before) {
        return false;
    }
    std::vector<Runs> after = *before;
    for (int axis = 0; axis < shape.rank(); ++axis) {
        if (const auto* transposition = std::get_if<Transpose>(&op)) {
            after[axis] = (*before)[transposition->axes[axis]];
        } else if (const auto& slice = std::get<Slice>(op);
                   slice.shape[axis] != shape[axis] || slice.starts[axis] != 0) {
            if (after[axis].size() != 1 || slice.steps[axis] < 0) {
                return false;
            }
            Run& run = after[axis][0];
            offset_ += slice.starts[axis] * run.stride;
            run = {slice.shape[axis], slice.shape[axis] > 1 ? run.stride * slice.steps[axis] : 0};
        }
    }
    assign(after);
    return true;
}

std::optional<PerAxis> ElementMap::strides(const Shape& shape) const {
    const auto axes = by_axis(shape);
    PerAxis strides;
    for (int axis = 0; axes && axis < shape.rank() && (*axes)[axis].size() <= 1; ++axis) {
        strides.push_back((*axes)[axis].empty() ? 0 : (*axes)[axis][0].stride);
    }
    return strides.rank() == shape.rank() ? std::optional(strides) : std::nullopt;
}

}  // namespace tandem
