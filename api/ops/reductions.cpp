#include <algorithm>
#include <numeric>

#include "ops/axes.hpp"

namespace tandem {
namespace {

/// Reduces each run of neighbouring axes in turn, from the innermost.
Tensor reduce(ReduceKind kind, const Tensor& x, const Axes& axes, bool keep_dims) {
    const int rank = x.shape().rank();
    const AxisSet set = in_context(facts_of(kind).name, [&] {
        return axis_set(axes.empty() ? axis_range(0, rank) : axes, rank);
    });
    Tensor result = rank == 0 ? dispatch(Reduce{kind, 0, 0}, {x}) : x;
    for (int last = rank; last > 0;) {
        int first = last;
        while (first > 0 && set[first - 1]) {
            --first;
        }
        if (first < last) {
            result = dispatch(Reduce{kind, first, last}, {result});
        }
        last = first - 1;
    }
    return keep_dims ? result : reshape(result, without_axes(x.shape(), set));
}

Tensor index_of_extreme(const char* name, ReduceKind kind, const Tensor& x, int64_t axis,
                        bool keep_dims) {
    return in_context(name, [&] {
        const int place = checked_axis(axis, x.shape().rank());
        const int64_t length = x.shape()[place];
        require(length > 0, "axis {} of {} is empty", place, x.shape());
        Tensor hits = equal(x, reduce(kind, x, {axis}, true));
        if (is_float(x.dtype())) {
            hits = hits | not_equal(x, x);
        }
        std::vector<int64_t> indices(length);
        std::iota(indices.begin(), indices.end(), 0);
        Shape along = filled(x.shape().rank(), 1);
        along[place] = length;
        return min(where(hits, Tensor::from(x.device(), along, indices), length), {axis},
                   keep_dims);
    });
}

Tensor softmax_along(Softmax op, const Tensor& x, int64_t axis) {
    const int rank = x.shape().rank();
    const int place = in_context(op.name(), [&] { return checked_axis(axis, rank); });
    if (place == rank - 1) {
        return dispatch(op, {x});
    }
    // For axis 1 these are the changes of layout, which cancel with a convolution's.
    Axes there = axis_range(0, rank);
    Axes back = there;
    std::rotate(there.begin() + place, there.begin() + place + 1, there.end());
    std::rotate(back.begin() + place, back.end() - 1, back.end());
    return transpose(dispatch(op, {transpose(x, there)}), back);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, bool keep_dims) {
    return reduce(ReduceKind::sum, x, axes, keep_dims);
}

Tensor prod(const Tensor& x, const Axes& axes, bool keep_dims) {
    return reduce(ReduceKind::prod, x, axes, keep_dims);
}

Tensor min(const Tensor& x, const Axes& axes, bool keep_dims) {
    return reduce(ReduceKind::min, x, axes, keep_dims);
}

Tensor max(const Tensor& x, const Axes& axes, bool keep_dims) {
    return reduce(ReduceKind::max, x, axes, keep_dims);
}

Tensor mean(const Tensor& x, const Axes& axes, bool keep_dims) {
    if (!is_integer(x.dtype())) {
        return reduce(ReduceKind::mean, x, axes, keep_dims);
    }
    const Tensor wide = cast(x, is_signed_integer(x.dtype()) ? DType::i64 : DType::u64);
    const Tensor total = in_context("mean", [&] { return sum(wide, axes, keep_dims); });
    return cast(total / (x.shape().count() / std::max<int64_t>(total.shape().count(), 1)),
                x.dtype());
}

Tensor argmin(const Tensor& x, int64_t axis, bool keep_dims) {
    return index_of_extreme("argmin", ReduceKind::min, x, axis, keep_dims);
}

Tensor argmax(const Tensor& x, int64_t axis, bool keep_dims) {
    return index_of_extreme("argmax", ReduceKind::max, x, axis, keep_dims);
}

Tensor softmax(const Tensor& x, int64_t axis) { return softmax_along({.log = false}, x, axis); }

Tensor log_softmax(const Tensor& x, int64_t axis) { return softmax_along({.log = true}, x, axis); }

}  // namespace tandem
