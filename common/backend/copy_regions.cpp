#include "copy_regions.hpp"

namespace tandem {
namespace {

CopyRegions concat_regions(int axis, TensorTypes inputs, const Shape& output) {
    const PerAxis strides = dense_strides(output);
    CopyRegions regions;
    int64_t start = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
        const Shape& shape = inputs[i].shape;
        add_region(regions, i, shape, View::dense(Window::of(shape)),
                   View::strided(start * strides[axis], strides));
        start += shape[axis];
    }
    return regions;
}

}  // namespace

View source_of(const Op& any, const Shape& input, const Shape& output) {
    const Window window = Window::of(output);
    const Overloaded source{
        [&](const Transpose& op) { return View::strided(0, op.permute(dense_strides(input))); },
        [&](const Expand&) { return View::dense(window.for_operand(input)); },
        [&](const Slice& op) {
            PerAxis strides = dense_strides(input);
            int64_t offset = 0;
            for (int axis = 0; axis < strides.rank(); ++axis) {
                offset += op.starts[axis] * strides[axis];
                strides[axis] *= op.steps[axis];
            }
            return View::strided(offset, strides);
        },
        [&](const auto&) { return View::dense(window); }};
    return std::visit(source, any);
}

CopyRegions regions_of(const Request& request) {
    const Shape& output = request.output.shape;
    if (const auto* pad = std::get_if<Pad>(&request.op)) {
        return pad_regions(*pad, request.inputs[0].shape, output);
    }
    if (const auto* concat = std::get_if<Concat>(&request.op)) {
        return concat_regions(concat->axis, request.inputs, output);
    }
    CopyRegions regions;
    add_region(regions, 0, output, source_of(request.op, request.inputs[0].shape, output),
               View::dense(Window::of(output)));
    return regions;
}

void add_region(CopyRegions& regions, size_t input, const Shape& extents, const View& source,
                const View& target) {
    if (extents.count() > 0) {
        std::array views{source, target};
        const Window window = Window::of(extents).collapse(views);
        regions.push_back({input, window, views[0], views[1]});
    }
}

int CopyRegion::transposed_dimension() const {
    if (target.strides[0] == 1) {
        for (int d = 0; d < window.rank(); ++d) {
            if (source.strides[d] == 1) {
                return d;
            }
        }
    }
    return 0;
}

void CopyRegion::bring_transposition_forward() {
    const int other = transposed_dimension();
    std::swap(window[1], window[other]);
    std::swap(source.strides[1], source.strides[other]);
    std::swap(target.strides[1], target.strides[other]);
}

}  // namespace tandem
