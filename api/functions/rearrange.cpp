#include <algorithm>

#include "functions/axes.hpp"

namespace tandem {
namespace {

Shape with_open_extent_solved(const Shape& input, Shape shape) {
    const auto open = static_cast<int>(std::find(shape.begin(), shape.end(), -1) - shape.begin());
    if (open < shape.rank()) {
        require(std::count(shape.begin(), shape.end(), -1) == 1, "{} has more than one -1", shape);
        const Shape wanted = shape;
        shape[open] = 1;
        const int64_t known = shape.count();
        require(known > 0 && input.count() % known == 0,
                "the input {} has {} elements, which do not fill {}", input, input.count(), wanted);
        shape[open] = input.count() / known;
    }
    return shape;
}

void take_range(Slice& op, const Range& range) {
    require(range.step != 0, "a step cannot be 0");
    const int axis = checked_axis(range.axis, op.shape.rank());
    const int64_t extent = op.shape[axis];
    if (extent == 0) {
        return;
    }
    const int64_t step = std::clamp(range.step, -extent, extent);
    const auto bound = [&](std::optional<int64_t> given, int64_t missing, int64_t lowest) {
        return !given ? missing
                      : std::clamp(*given < 0 ? *given + extent : *given, lowest,
                                   step > 0 ? extent : extent - 1);
    };
    const int64_t start = bound(range.start, step > 0 ? 0 : extent - 1, 0);
    const int64_t stop = bound(range.stop, step > 0 ? extent : -1, step > 0 ? 0 : -1);
    op.starts[axis] = start;
    op.steps[axis] = step;
    op.shape[axis] =
        ceil_div(std::max<int64_t>(step > 0 ? stop - start : start - stop, 0), std::abs(step));
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
    const Reshape op{
        in_context("reshape", [&] { return with_open_extent_solved(x.shape(), shape); })};
    return dispatch(op, {x});
}

Tensor transpose(const Tensor& x, const std::vector<int64_t>& axes) {
    const int rank = x.shape().rank();
    Transpose op;
    in_context(Transpose::name(), [&] {
        for (const int64_t axis : axes) {
            op.axes.push_back(checked_axis(axis, rank));
        }
    });
    for (int axis = rank - 1; axes.empty() && axis >= 0; --axis) {
        op.axes.push_back(axis);
    }
    return dispatch(op, {x});
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) { return dispatch(Expand{shape}, {x}); }

Tensor tile(const Tensor& x, const Integers& counts) {
    return in_context("tile", [&] {
        require(std::ssize(counts) == x.shape().rank(),
                "the input {} needs a count for each axis, not {}", x.shape(), counts.size());
        Tensor y = x;
        for (int axis = x.shape().rank() - 1; axis >= 0; --axis) {
            Shape shape = y.shape();
            const Tensor runs =
                reshape(y, {count_between(shape, 0, axis), axes_from(shape, axis).count()});
            shape[axis] = Shape{shape[axis], counts[axis]}.count();
            y = reshape(repeat(runs, 0, counts[axis]), shape);
        }
        return y;
    });
}

Tensor concat(const std::vector<Tensor>& tensors, int64_t axis) {
    const Concat op{in_context("concat", [&] {
        require(!tensors.empty(), "there must be at least one input");
        return checked_axis(axis, tensors[0].shape().rank());
    })};
    return dispatch(op, tensors);
}

Tensor slice(const Tensor& x, const std::vector<Range>& ranges) {
    const int rank = x.shape().rank();
    Slice op{filled(rank, 0), filled(rank, 1), x.shape()};
    in_context(Slice::name(), [&] {
        Axes axes;
        for (const Range& range : ranges) {
            axes.push_back(range.axis);
            axis_set(axes, rank);
            take_range(op, range);
        }
    });
    return dispatch(op, {x});
}

Tensor pad(const Tensor& x, const Integers& pads, PadMode mode, Scalar value) {
    return pad_with(x, pads, mode,
                    in_context("pad", [&] { return scalar_tensor(x.device(), x.dtype(), value); }));
}

Tensor pad_with(const Tensor& x, const Integers& pads, PadMode mode, const Tensor& value) {
    const int rank = x.shape().rank();
    require(std::ssize(pads) == int64_t{2} * rank, "pad: the input {} needs {} pads, not {}",
            x.shape(), 2 * rank, pads.size());
    Pad op{{}, {}, mode};
    std::vector<Range> crops;
    for (int axis = 0; axis < rank; ++axis) {
        const int64_t extent = x.shape()[axis];
        const int64_t before = pads[axis];
        const int64_t after = pads[rank + axis];
        const int64_t head = std::min<int64_t>(before, 0);
        const int64_t tail = std::min<int64_t>(after, 0);
        const bool keeps_some = head >= -extent && tail >= -extent - head;
        // A crop that passes the far end goes on into the padding there.
        const bool only_padding = !keeps_some && mode == PadMode::constant &&
                                  (head == 0 || tail == 0) && before + after >= -extent;
        require(keeps_some || only_padding, "pad: pads of {} and {} crop more than axis {} of {}",
                before, after, axis, x.shape());
        if (head < 0 || tail < 0) {
            crops.push_back(only_padding ? Range{axis, 0, 0} : Range{axis, -head, extent + tail});
        }
        op.before.push_back(only_padding ? 0 : before - head);
        op.after.push_back(only_padding ? before + after + extent : after - tail);
    }

    return dispatch(op, {crops.empty() ? x : slice(x, crops), value});
}

}  // namespace tandem
