// Constants, shape arithmetic and rearrangement. Shapes are known, so they are constants too.
#include <algorithm>

#include "onnx/call.hpp"
#include "ops/axes.hpp"

namespace tandem::onnx {
namespace {

Results import_constant(const Call& call) {
    if (const Attribute* value = call.attribute("value"); value != nullptr && value->tensor) {
        return *value->tensor;
    }
    if (call.attribute("value_int") != nullptr) {
        return Tensor::from(call.host(), {}, {call.integer("value_int")});
    }
    if (call.attribute("value_float") != nullptr) {
        return Tensor::from(call.host(), {}, {call.real("value_float", 0)});
    }
    if (const Attribute* list = call.attribute("value_ints")) {
        return Tensor::from(call.host(), {std::ssize(list->integers)}, list->integers);
    }
    if (const Attribute* list = call.attribute("value_floats")) {
        return Tensor::from(call.host(), {std::ssize(list->reals)}, list->reals);
    }
    fail(ErrorCode::unsupported, "a Constant must be a dense tensor of numbers");
}

Results import_constant_of_shape(const Call& call) {
    const Shape shape = required(call.constant_integers(0), "shape");
    const Attribute* value = call.attribute("value");
    return value != nullptr && value->tensor ? broadcast_to(reshape(*value->tensor, {}), shape)
                                             : Tensor::full(call.host(), {DType::f32, shape}, 0);
}

Results import_shape(const Call& call) {
    const Shape& shape = call[0].shape();
    return slice(Tensor::from(call.host(), {shape.rank()}, shape),
                 {{0, call.integer("start", 0), call.integer("end", shape.rank())}});
}

Results import_reshape(const Call& call) {
    Shape shape = required(call.constant_integers(1), "shape");
    for (int axis = 0; axis < shape.rank(); ++axis) {
        if (shape[axis] == 0 && call.integer("allowzero", 0) == 0) {
            shape[axis] = call[0].shape()[axis];
        }
    }
    return reshape(call[0], shape);
}

Results import_flatten(const Call& call) {
    const Shape& shape = call[0].shape();
    const int64_t given = call.integer("axis", 1);
    const int axis = given == shape.rank() ? shape.rank() : checked_axis(given, shape.rank());
    return reshape(call[0],
                   {count_between(shape, 0, axis), count_between(shape, axis, shape.rank())});
}

Results import_squeeze(const Call& call) {
    const Shape& shape = call[0].shape();
    const std::optional<Axes> given = call.moved_list("axes", 1, 13);
    AxisSet axes = axis_set(given.value_or(Axes{}), shape.rank());
    for (int axis = 0; axis < shape.rank(); ++axis) {
        require(!axes[axis] || shape[axis] == 1, "axis {} of {} cannot be squeezed", axis, shape);
        axes[axis] = axes[axis] || (!given && shape[axis] == 1);
    }
    return reshape(call[0], without_axes(shape, axes));
}

Results import_unsqueeze(const Call& call) {
    const Axes given = required(call.moved_list("axes", 1, 13), "axes");
    Shape shape = filled(call[0].shape().rank() + Shape(given).rank(), 1);
    const AxisSet added = axis_set(given, shape.rank());
    for (int axis = 0, next = 0; axis < shape.rank(); ++axis) {
        if (!added[axis]) {
            shape[axis] = call[0].shape()[next++];
        }
    }
    return reshape(call[0], shape);
}

Results import_expand(const Call& call) {
    return broadcast_to(call[0],
                        broadcast(call[0].shape(), required(call.constant_integers(1), "shape")));
}

Results import_slice(const Call& call) {
    const auto starts = required(call.moved_list("starts", 1, 10), "starts");
    const auto ends = required(call.moved_list("ends", 2, 10), "ends");
    const int count = Shape(starts).rank();
    const auto axes = call.moved_list("axes", 3, 10).value_or(axis_range(0, count));
    const auto steps = call.constant_integers(4).value_or(std::vector<int64_t>(count, 1));
    require(ends.size() == starts.size() && axes.size() == starts.size() &&
                steps.size() == starts.size(),
            "starts, ends, axes and steps must have one length");
    std::vector<Range> ranges;
    for (int i = 0; i < count; ++i) {
        ranges.push_back({axes[i], starts[i], ends[i], steps[i]});
    }
    return slice(call[0], ranges);
}

Results import_split(const Call& call) {
    const int axis = checked_axis(call.integer("axis", 0), call[0].shape().rank());
    const int64_t extent = call[0].shape()[axis];
    const auto count = static_cast<int64_t>(call.output_count());
    const auto sizes = call.moved_list("split", 1, 13);
    require(count > 0 && (!sizes || std::ssize(*sizes) == count),
            "there must be one output for each part");
    std::vector<Tensor> parts;
    int64_t start = 0;
    for (int64_t i = 0; i < count; ++i) {
        const int64_t size =
            sizes ? (*sizes)[i] : std::min(ceil_div(extent, count), extent - start);
        require(size >= 0 && size <= extent - start && (i + 1 < count || start + size == extent),
                "the parts do not add up to {}", extent);
        parts.push_back(slice(call[0], {{axis, start, start + size}}));
        start += size;
    }
    return parts;
}

/// Constant indices, as shape arithmetic has: a slice for each run of them.
Results import_gather(const Call& call) {
    const Shape& shape = call[0].shape();
    const int axis = checked_axis(call.integer("axis", 0), shape.rank());
    std::vector<Range> runs;
    for (const int64_t given : required(call.constant_integers(1), "indices")) {
        require(given >= -shape[axis] && given < shape[axis], "index {} is outside axis {} of {}",
                given, axis, shape);
        const int64_t index = given < 0 ? given + shape[axis] : given;
        if (runs.empty() || runs.back().stop != index) {
            runs.push_back({axis, index});
        }
        runs.back().stop = index + 1;
    }
    std::vector<Tensor> parts;
    for (const Range& run : runs.empty() ? std::vector<Range>{{axis, 0, 0}} : runs) {
        parts.push_back(slice(call[0], {run}));
    }
    std::vector<int64_t> result(shape.begin(), shape.end());
    result.insert(result.erase(result.begin() + axis), call[1].shape().begin(),
                  call[1].shape().end());
    return reshape(parts.size() == 1 ? parts[0] : concat(parts, axis), result);
}

Results import_pad(const Call& call) {
    const int rank = call[0].shape().rank();
    const auto given = required(call.moved_list("pads", 1, 11), "pads");
    const Axes axes = call.constant_integers(3).value_or(axis_range(0, rank));
    axis_set(axes, rank);
    require(given.size() == 2 * axes.size(), "{} axes need {} pads, not {}", axes.size(),
            2 * axes.size(), given.size());
    std::vector<int64_t> pads(size_t{2} * rank);
    for (size_t i = 0; i < axes.size(); ++i) {
        const int axis = checked_axis(axes[i], rank);
        pads[axis] = given[i];
        pads[rank + axis] = given[axes.size() + i];
    }
    const auto mode = call.choice<PadMode>("mode", {{"constant", PadMode::constant},
                                                    {"edge", PadMode::edge},
                                                    {"reflect", PadMode::reflect},
                                                    {"wrap", PadMode::wrap}});
    return pad(call[0], pads, mode, call.constant_scalar(2).value_or(call.real("value", 0)));
}

}  // namespace

Importers shape_importers() {
    using C = const Call&;
    return {
        {"Concat", [](C c) -> Results { return concat(c.all(), c.integer("axis")); }},
        {"Constant", import_constant},
        {"ConstantOfShape", import_constant_of_shape},
        {"Expand", import_expand},
        {"Flatten", import_flatten},
        {"Gather", import_gather},
        {"Pad", import_pad},
        {"Reshape", import_reshape},
        {"Shape", import_shape},
        {"Size", [](C c) -> Results { return Tensor::from(c.host(), {}, {c[0].shape().count()}); }},
        {"Slice", import_slice},
        {"Split", import_split},
        {"Squeeze", import_squeeze},
        {"Transpose", [](C c) -> Results { return transpose(c[0], c.integers("perm")); }},
        {"Unsqueeze", import_unsqueeze},
    };
}

}  // namespace tandem::onnx
