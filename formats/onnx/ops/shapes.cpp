// Constants and shape arithmetic. Shapes are known, so they are constants too.
#include <algorithm>

#include "onnx/call.hpp"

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
    const Shape shape = required(call.known_integers(0), "shape");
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
    Shape shape = required(call.known_integers(1), "shape");
    const bool copies_zeros = !call.flag("allowzero");
    for (int axis = 0; axis < shape.rank(); ++axis) {
        if (shape[axis] == 0 && copies_zeros) {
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
    const Axes given = call.moved_list("axes", 1, 13).value_or(Axes{});
    AxisSet axes = axis_set(distinct(given, shape.rank()), shape.rank());
    for (int axis = 0; axis < shape.rank(); ++axis) {
        require(!axes[axis] || shape[axis] == 1, "axis {} of {} cannot be squeezed", axis, shape);
        axes[axis] = axes[axis] || (given.empty() && shape[axis] == 1);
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
                        broadcast(call[0].shape(), required(call.known_integers(1), "shape")));
}

/// Floats are counted, and stepped through, in f64.
Results import_range(const Call& call) {
    const DType dtype = call[0].dtype();
    const DType working = is_float(dtype) ? DType::f64 : DType::i64;
    const auto scalar = [&](size_t index) {
        // Of integers that start where the data say, only the count is read.
        const bool moves = index < 2 && is_traced(call[0]) && !is_float(dtype);
        return as(reshape(moves ? call[index] : value_of(call[index]), {}), working);
    };
    const Tensor start = scalar(0);
    const Tensor step = scalar(2);
    const Tensor span = scalar(1) - start;
    require(integers_of(equal(step, 0))[0] == 0, "the step cannot be 0");
    const Tensor count = is_float(dtype) ? ceil(span / step) : (span + step - sign(step)) / step;
    return as(
        start + as(iota(call.host(), std::max<int64_t>(integers_of(count)[0], 0)), working) * step,
        dtype);
}

Results import_eye_like(const Call& call) {
    const Shape& shape = call[0].shape();
    require(shape.rank() == 2, "the input must be a matrix, not {}", shape);
    const int64_t named = call.integer("dtype", 0);
    return cast(equal(diagonal_numbers(call.host(), shape), call.integer("k", 0)),
                named != 0 ? dtype_from(named) : call[0].dtype());
}

}  // namespace

Importers shape_importers() {
    using C = const Call&;
    return {
        {"Constant", import_constant},
        {"ConstantOfShape", import_constant_of_shape},
        {"Expand", import_expand},
        {"EyeLike", import_eye_like},
        {"Flatten", import_flatten},
        {"Range", import_range},
        {"Reshape", import_reshape},
        {"Shape", import_shape},
        {"Size", [](C c) -> Results { return Tensor::from(c.host(), {}, {c[0].shape().count()}); }},
        {"Squeeze", import_squeeze},
        {"Unsqueeze", import_unsqueeze},
    };
}

}  // namespace tandem::onnx
