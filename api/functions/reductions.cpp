#include <algorithm>
#include <numeric>

#include "functions/axes.hpp"

namespace tandem {
namespace {

/// Reduces each run of neighbouring axes in turn, from the innermost.
Tensor reduce(ReduceKind kind, const Tensor& x, const Axes& axes, bool keep_dims) {
    const int rank = x.shape().rank();
    const AxisSet set = in_context(facts_of(kind).name, [&] {
        return axis_set(axes.empty() ? axis_range(0, rank) : axes, rank);
    });
    // With several runs, what passes between them must not be rounded to 16 bits.
    const bool one_run = (set & ~(set << 1)).count() <= 1;
    Tensor result = rank == 0 ? dispatch(Reduce{kind, 0, 0}, {x}) : one_run ? x : widened(x);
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
    result = as(result, x.dtype());
    return keep_dims ? result : reshape(result, without_axes(x.shape(), set));
}

Tensor index_of_extreme(const char* name, bool greatest, const Tensor& x, int64_t axis,
                        bool keep_dims) {
    const int position = in_context(name, [&] { return checked_axis(axis, x.shape().rank()); });
    const Tensor indices = dispatch(ArgBest{greatest, position, x.shape()[position]}, {x});
    return keep_dims ? indices : element(indices, position, 0);
}

Tensor softmax_along(Softmax op, const Tensor& x, int64_t axis) {
    const int rank = x.shape().rank();
    const int position = in_context(op.name(), [&] { return checked_axis(axis, rank); });
    if (x.dtype() == DType::f64) {
        const Tensor shifted = x - max(x, {position}, true);
        const Tensor terms = exp(shifted);
        const auto total = [&](const Tensor& parts) { return sum(parts, {position}, true); };
        // The ones are counted apart, since they would round a small rest away.
        return op.log ? shifted - log1p(total(terms - floor(terms)) + (total(floor(terms)) - 1))
                      : terms / total(terms);
    }
    // For axis 1 these are the changes of layout, which cancel with a convolution's.
    return move_axis(dispatch(op, {move_axis(x, position, -1)}), -1, position);
}

/// A long axis is scanned in blocks, which spreads it over a device and keeps its sums accurate.
/// Products of floats stay in one run, where a block alone might overflow.
Tensor scan(bool product, const Tensor& x, int64_t axis) {
    constexpr int64_t block = 256;
    const Scan op{product, in_context(Scan{product, 0}.name(),
                                      [&] { return checked_axis(axis, x.shape().rank()); })};
    const auto [outer, length, inner] = op.geometry(x.shape());
    if (length <= 4 * block || product || x.dtype() == DType::boolean) {
        return dispatch(op, {x});
    }
    const int64_t blocks = ceil_div(length, block);
    const Tensor padded =
        pad_axis(reshape(widened(x), {outer, length, inner}), 1, 0, blocks * block - length);
    const Tensor within =
        dispatch(Scan{false, 2}, {reshape(padded, {outer, blocks, block, inner})});
    const Tensor before = pad_axis(cumsum(part(within, 2, block - 1, block), 1), 1, 1, -1);
    const Tensor sums = part(reshape(within + before, padded.shape()), 1, 0, length);
    return as(reshape(sums, x.shape()), x.dtype());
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

Tensor refined_mean(const Tensor& x, const Axes& axes) {
    const Tensor rough = mean(x, axes, true);
    return where(less(abs(rough), infinity), rough + mean(x - rough, axes, true), rough);
}

Tensor argmin(const Tensor& x, int64_t axis, bool keep_dims) {
    return index_of_extreme("argmin", false, x, axis, keep_dims);
}

Tensor argmax(const Tensor& x, int64_t axis, bool keep_dims) {
    return index_of_extreme("argmax", true, x, axis, keep_dims);
}

Tensor cumsum(const Tensor& x, int64_t axis) { return scan(false, x, axis); }
Tensor cumprod(const Tensor& x, int64_t axis) { return scan(true, x, axis); }

Tensor softmax(const Tensor& x, int64_t axis) { return softmax_along({.log = false}, x, axis); }

Tensor log_softmax(const Tensor& x, int64_t axis) { return softmax_along({.log = true}, x, axis); }

}  // namespace tandem
