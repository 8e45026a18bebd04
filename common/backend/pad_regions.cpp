#include <algorithm>

#include "copy_regions.hpp"

namespace tandem {
namespace {

/// Along one axis, `length` output cells from `target` on read the input at `source`, by `step`.
struct PadRun {
    int64_t target;
    int64_t length;
    int64_t source;
    int64_t step;
};

int64_t modulo(int64_t value, int64_t period) { return (value % period + period) % period; }

/// The longest run that starts at `index` of an axis of `extent` cells. It may lie outside them.
PadRun run_from(int64_t index, int64_t extent, PadMode mode) {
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
        return phase < last ? PadRun{0, last - phase, phase, 1}
                            : PadRun{0, 2 * last - phase, 2 * last - phase, -1};
    }
    return index < 0 ? PadRun{0, -index, 0, 0} : PadRun{0, Pad::max_cells, extent - 1, 0};
}

std::vector<PadRun> runs_of(int64_t input, int64_t before, int64_t output, PadMode mode) {
    std::vector<PadRun> runs;
    for (int64_t target = 0; target < output; target += runs.back().length) {
        PadRun run = run_from(target - before, input, mode);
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
    std::vector<std::vector<PadRun>> runs;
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
            const PadRun& run = runs[axis][choice[input.rank() - 1 - axis].start];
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

CopyRegions pad_regions(const Pad& pad, const Shape& input, const Shape& output) {
    return (pad.mode == PadMode::constant ? constant_regions : repeated_regions)(pad, input,
                                                                                 output);
}

}  // namespace tandem
