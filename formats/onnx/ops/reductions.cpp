#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

using Reduction = Tensor (*)(const Tensor&, const Axes&, bool);

/// Integers are worked on as f64 where the formula needs floats.
Tensor as_real(const Tensor& x) { return is_float(x.dtype()) ? widened(x) : cast(x, DType::f64); }

Tensor l1(const Tensor& x, const Axes& axes, bool keep) { return sum(abs(x), axes, keep); }

Tensor sum_square(const Tensor& x, const Axes& axes, bool keep) {
    return sum(widened(x) * widened(x), axes, keep);
}

Tensor l2(const Tensor& x, const Axes& axes, bool keep) {
    return sqrt(sum_square(as_real(x), axes, keep));
}

Tensor log_sum(const Tensor& x, const Axes& axes, bool keep) {
    return log(sum(as_real(x), axes, keep));
}

Tensor log_sum_exp(const Tensor& input, const Axes& axes, bool keep) {
    const Tensor x = as_real(input);
    const Tensor top = max(x, axes, true);
    const Tensor origin = where(less(abs(top), infinity), top, 0);
    const Tensor rest = log(sum(exp(x - origin), axes, keep));
    return rest + reshape(origin, rest.shape());
}

/// `axes_as_input` is the opset in which the axes stopped being an attribute.
template <Reduction function, int axes_as_input = 18>
Results import_reduce(const Call& call) {
    const DType dtype = call[0].dtype();
    const Tensor x = dtype == DType::boolean ? cast(call[0], DType::u8) : call[0];
    const Axes axes =
        distinct(call.moved_list("axes", 1, axes_as_input).value_or(Axes{}), x.shape().rank());
    const bool keep_dims = call.flag("keepdims", true);
    if (call.flag("noop_with_empty_axes") && axes.empty()) {
        // Each element is reduced alone, so the rest of the formula still applies.
        return as(reshape(function(with_axis(flattened(x), 1), {1}, false), x.shape()), dtype);
    }
    return as(function(x, axes, keep_dims), dtype);
}

template <Tensor (*function)(const Tensor&, int64_t, bool)>
Results import_arg(const Call& call) {
    const int axis = call.axis(0);
    const bool keep_dims = call.flag("keepdims", true);
    if (!call.flag("select_last_index")) {
        return function(call[0], axis, keep_dims);
    }
    return call[0].shape()[axis] - 1 - function(reversed(call[0], axis), axis, keep_dims);
}

Tensor hardmax(const Tensor& x, int64_t axis) {
    const int position = checked_axis(axis, x.shape().rank());
    if (x.shape().count() == 0) {
        return x;
    }
    return cast(equal(along(iota(x.device(), x.shape()[position]), position, x.shape().rank()),
                      argmax(x, axis, true)),
                x.dtype());
}

/// Before opset 13, the axis and all those after it were one.
template <Tensor (*function)(const Tensor&, int64_t)>
Results import_softmax(const Call& call) {
    const Shape& shape = call[0].shape();
    const int axis = call.axis(call.opset() >= 13 ? -1 : 1);
    if (call.opset() >= 13 || axis == shape.rank() - 1) {
        return function(call[0], axis);
    }
    return reshape(function(flattened_from(call[0], axis), axis), shape);
}

template <Tensor (*function)(const Tensor&, int64_t), int identity>
Results import_running(const Call& call) {
    const int axis = checked_axis(required(call.known_integer(1), "axis"), call[0].shape().rank());
    const auto in_order = [&](const Tensor& x) {
        return call.flag("reverse") ? reversed(x, axis) : x;
    };
    const Tensor running = function(in_order(call[0]), axis);
    const bool exclusive = call.flag("exclusive") && running.shape()[axis] > 0;
    return in_order(exclusive ? pad_axis(running, axis, 1, -1, identity) : running);
}

/// log(exp(a) + exp(b))
Tensor log_add_exp(const Tensor& a, const Tensor& b) {
    const Tensor top = maximum(a, b);
    return where(less(abs(top), infinity), top + softplus(minimum(a, b) - top), top);
}

/// Along the middle one of three axes. The prefixes of the pairs are those at the odd positions,
/// and give the rest in one step.
Tensor running_log_sum_exp(const Tensor& x) {
    const Shape& shape = x.shape();
    if (shape[1] <= 1) {
        return x;
    }
    const int64_t pairs = ceil_div(shape[1], 2);
    const Tensor both = reshape(pad_axis(x, 1, 0, shape[1] % 2), {shape[0], pairs, 2, shape[2]});
    const Tensor firsts = element(both, 2, 0);
    const Tensor odd = running_log_sum_exp(log_add_exp(firsts, element(both, 2, 1)));
    const Tensor even = log_add_exp(pad_axis(odd, 1, 1, -1, -infinity), firsts);
    return part(reshape(stack({even, odd}, 2), {shape[0], 2 * pairs, shape[2]}), 1, 0, shape[1]);
}

Tensor log_cumsum_exp(const Tensor& x, const Call& call) {
    const Shape& shape = x.shape();
    const int axis = call.axis(0);
    const Shape lines{count_between(shape, 0, axis), shape[axis],
                      axes_from(shape, axis + 1).count()};
    return reshape(running_log_sum_exp(reshape(x, lines)), shape);
}

/// Gaussian elimination with partial pivoting, on all the matrices together.
Tensor determinant(const Tensor& x, const Call& call) {
    const Shape& shape = x.shape();
    require(shape.rank() >= 2 && shape[-1] == shape[-2], "takes square matrices, not {}", shape);
    const Shape batch = axes_between(shape, 0, shape.rank() - 2);
    const int64_t count = batch.count();
    Tensor rest = reshape(x, {count, shape[-1], shape[-1]});
    Tensor product = Tensor::full(call.host(), {x.dtype(), {count, 1, 1}}, 1);
    for (int64_t size = shape[-1]; size > 0; --size) {
        // The first row takes the place of the best, and so whole rows are picked.
        const Tensor best = argmax(abs(element(rest, 2, 0)), 1, true);
        const Tensor firsts = with_axis(iota(call.host(), count, size), 1);
        const Tensor later = iota(call.host(), size - 1) + 1;
        const Tensor others = firsts + where(equal(later, best), 0, later);
        const Tensor rows = reshape(rest, {count * size, size});
        const Tensor heads = part(rows, 1, 0, 1);
        const Tensor tails = part(rows, 1, 1, size);
        const Tensor pivot = pick(heads, firsts + best, 0);
        product = product * where(equal(with_axis(best, 2), 0), pivot, -pivot);
        const Tensor factors = pick(heads, others, 0) / where(equal(pivot, 0), 1, pivot);
        rest = pick(tails, others, 0) - factors * pick(tails, firsts + best, 0);
    }
    return reshape(product, batch);
}

}  // namespace

Importers reduction_importers() {
    return {
        {"ArgMax", import_arg<argmax>},
        {"ArgMin", import_arg<argmin>},
        {"CumProd", import_running<cumprod, 1>},
        {"CumSum", import_running<cumsum, 0>},
        {"Det", rounded_once<determinant>},
        {"Hardmax", import_softmax<hardmax>},
        {"LogCumSumExp", rounded_once<log_cumsum_exp>},
        {"LogSoftmax", import_softmax<log_softmax>},
        {"ReduceL1", import_reduce<l1>},
        {"ReduceL2", import_reduce<l2>},
        {"ReduceLogSum", import_reduce<log_sum>},
        {"ReduceLogSumExp", import_reduce<log_sum_exp>},
        {"ReduceMax", import_reduce<max>},
        {"ReduceMean", import_reduce<mean>},
        {"ReduceMin", import_reduce<min>},
        {"ReduceProd", import_reduce<prod>},
        {"ReduceSum", import_reduce<sum, 13>},
        {"ReduceSumSquare", import_reduce<sum_square>},
        {"Softmax", import_softmax<softmax>},
    };
}

}  // namespace tandem::onnx
