#include <algorithm>

#include "fail.hpp"
#include "ops/copy.hpp"
#include "ops/domain.hpp"

namespace tandem {
namespace {

constexpr int64_t max_pad = int64_t{1} << 40;

/// Along one axis, `length` output cells from `target` on read the input at `source`, by `step`.
struct Run {
    int64_t target;
    int64_t length;
    int64_t source;
    int64_t step;
};

int64_t modulo(int64_t value, int64_t period) { return (value % period + period) % period; }

/// The longest run that starts at `index` of an axis of `extent` cells. It may lie outside them.
Run run_from(int64_t index, int64_t extent, PadMode mode) {
    if (mode == PadMode::wrap && extent > 1) {
        const int64_t source = modulo(index, extent);
        return {0, extent - source, source, 1};
    }
    if (index >= 0 && index < extent) {
        return {0, extent - index, index, 1};
    }
    if (mode == PadMode::reflect && extent > 1) {
        const int64_t last = extent - 1;
        const int64_t phase = modulo(index, 2 * last);
        return phase < last ? Run{0, last - phase, phase, 1}
                            : Run{0, 2 * last - phase, 2 * last - phase, -1};
    }
    return index < 0 ? Run{0, -index, 0, 0} : Run{0, max_pad, extent - 1, 0};
}

std::vector<Run> runs_of(int64_t input, int64_t before, int64_t output, PadMode mode) {
    std::vector<Run> runs;
    for (int64_t target = 0; target < output; target += runs.back().length) {
        Run run = run_from(target - before, input, mode);
        run.target = target;
        run.length = std::min(run.length, output - target);
        runs.push_back(run);
    }
    return runs;
}

/// One region for each combination of the axes' runs.
CopyRegions repeated_regions(const Pad& pad, const Shape& input, const Shape& output) {
    const PerAxis input_strides = dense_strides(input);
    const PerAxis output_strides = dense_strides(output);
    std::vector<std::vector<Run>> runs;
    Shape choices;
    for (int axis = 0; axis < input.rank(); ++axis) {
        runs.push_back(runs_of(input[axis], pad.before[axis], output[axis], pad.mode));
        choices.push_back(std::ssize(runs.back()));
    }
    CopyRegions regions;
    Window::of(choices).for_each_slice(0, [&](const Window& choice) {
        Shape extents;
        PerAxis strides;
        int64_t source = 0;
        int64_t target = 0;
        for (int axis = 0; axis < input.rank(); ++axis) {
            const Run& run = runs[axis][choice[input.rank() - 1 - axis].start];
            extents.push_back(run.length);
            strides.push_back(run.step * input_strides[axis]);
            source += run.source * input_strides[axis];
            target += run.target * output_strides[axis];
        }
        add_region(regions, 0, extents, View::strided(source, strides),
                   View::strided(target, output_strides));
    });
    return regions;
}

/// Fills two slabs of each axis in turn, narrowing the box until it is the input's.
CopyRegions constant_regions(const Pad& pad, const Shape& input, const Shape& output) {
    const PerAxis strides = dense_strides(output);
    CopyRegions regions;
    Shape box = output;
    int64_t corner = 0;
    for (int axis = 0; axis < input.rank(); ++axis) {
        box[axis] = pad.before[axis];
        add_region(regions, 1, box, {}, View::strided(corner, strides));
        corner += pad.before[axis] * strides[axis];
        box[axis] = pad.after[axis];
        add_region(regions, 1, box, {},
                   View::strided(corner + input[axis] * strides[axis], strides));
        box[axis] = input[axis];
    }
    add_region(regions, 0, box, View::dense(Window::of(input)), View::strided(corner, strides));
    return regions;
}

}  // namespace

TensorType Pad::infer(TensorTypes inputs) const {
    TensorType output{common_dtype(inputs), inputs[0].shape};
    require(inputs[1].shape.count() == 1, "the value must be one element, not {}", inputs[1].shape);
    for (int axis = 0; axis < output.shape.rank(); ++axis) {
        for (const int64_t pad : {before[axis], after[axis]}) {
            require(pad >= 0 && pad <= max_pad, "a pad of {} is out of range", pad);
            require(pad == 0 || mode == PadMode::constant || inputs[0].shape[axis] > 0,
                    "axis {} of {} is empty, so it has no values to repeat", axis, inputs[0].shape);
            output.shape[axis] += pad;
        }
    }
    return output;
}

CopyRegions Pad::regions(TensorTypes inputs, const Shape& output) const {
    return mode == PadMode::constant ? constant_regions(*this, inputs[0].shape, output)
                                     : repeated_regions(*this, inputs[0].shape, output);
}

}  // namespace tandem
