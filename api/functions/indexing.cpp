#include "functions/indexing.hpp"

#include <algorithm>
#include <cmath>

#include "tracer.hpp"

namespace tandem {
namespace {

Tensor as_indices(const Tensor& indices) {
    require(is_integer(indices.dtype()), "the indices must be integers, not {}", indices.dtype());
    // A huge u64 must not wrap round to a valid negative index.
    return as(indices.dtype() == DType::u64 ? minimum(indices, INT64_MAX) : indices, DType::i64);
}

/// In a trace, constant indices are checked at once, and not on every run.
std::optional<Integers> checked_constants(const Tensor& x, const Tensor& indices, int axis) {
    if (!is_traced(x) || is_traced(indices)) {
        return std::nullopt;
    }
    const int64_t length = x.shape()[axis];
    Integers values = integers_of(indices);
    for (int64_t& index : values) {
        if (index < -length || index >= length) {
            fail_index(index, length);
        }
        index += index < 0 ? length : 0;
    }
    return values;
}

/// The part of x that indices of a shape can reach: all of `axis`, and the start of the others.
std::vector<Range> reach_of_indices(const Shape& x, const Shape& indices, int axis) {
    require(indices.rank() == x.rank(), "the input {} and the indices {} differ in rank", x,
            indices);
    std::vector<Range> ranges;
    for (int other = 0; other < x.rank(); ++other) {
        if (other != axis && indices[other] != x[other]) {
            require(indices[other] < x[other],
                    "the indices {} are larger than the input {} on axis {}", indices, x, other);
            ranges.push_back({other, 0, indices[other]});
        }
    }
    return ranges;
}

/// The part of traced indices that they were broadcast from, if that was only along whole trailing
/// axes of x, as `torch.gather` and `scatter` need them to be. Each then stands for a row.
std::optional<Tensor> row_indices(const Shape& x, const Tensor& indices, int axis) {
    const std::shared_ptr<Tracer>& tracer = Internals::of(indices).tracer;
    const Node* producer = tracer ? tracer->producer(indices) : nullptr;
    const Shape& shape = indices.shape();
    if (producer == nullptr || producer->as<Expand>() == nullptr || shape.count() == 0) {
        return std::nullopt;
    }
    const Tensor source = tracer->inputs_of(*producer)[0];
    const Shape own = with_rank(source.shape(), shape.rank());
    int rank = shape.rank();
    while (rank > axis + 1 && own[rank - 1] == 1 && shape[rank - 1] == x[rank - 1]) {
        --rank;
    }
    if (axes_from(shape, rank).count() == 1) {
        return std::nullopt;
    }
    return broadcast_to(reshape(source, axes_between(own, 0, rank)), axes_between(shape, 0, rank));
}

/// The positions in a tensor of a shape that indices along an axis name, counted in row-major
/// order.
Tensor flat_positions(const Shape& x, const Tensor& indices, int axis) {
    const Shape& shape = indices.shape();
    const PerAxis strides = dense_strides(x);
    Tensor others = scalar_tensor(indices.device(), DType::i64, 0);
    for (int other = 0; other < shape.rank(); ++other) {
        if (other != axis) {
            others = others + along(iota(indices.device(), shape[other], strides[other]), other,
                                    shape.rank());
        }
    }
    return offsets_of(indices, x[axis], strides[axis]) + others;
}

Tensor sorted_indices(const Tensor& x, int64_t axis, bool descending, std::optional<int64_t> keep) {
    const int position = checked_axis(axis, x.shape().rank());
    const ArgSort op{descending, keep.value_or(x.shape()[position])};
    return move_axis(dispatch(op, {move_axis(x, position, -1)}), -1, position);
}

}  // namespace

Tensor take(const Tensor& x, const Tensor& indices, int64_t axis) {
    Gather op{};
    std::optional<Integers> known;
    const Tensor wide = in_context(op.name(), [&] {
        op.axis = checked_axis(axis, x.shape().rank());
        Tensor result = as_indices(indices);
        known = checked_constants(x, result, op.axis);
        return result;
    });
    op.checked = !known;
    const auto breaks_run = [](int64_t a, int64_t b) { return b != a + 1; };
    if (known && !known->empty() &&
        std::ranges::adjacent_find(*known, breaks_run) == known->end()) {
        const Shape shape = infer(op, std::array{x.type(), wide.type()}).shape;
        return reshape(part(x, op.axis, known->front(), known->back() + 1), shape);
    }
    return dispatch(op, {x, wide});
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, int64_t axis) {
    Gather op{.axis = 0, .elementwise = true};
    const auto inputs = in_context(op.name(), [&] {
        op.axis = checked_axis(axis, x.shape().rank());
        const Tensor wide = as_indices(indices);
        op.checked = !checked_constants(x, wide, op.axis);
        const std::vector<Range> ranges = reach_of_indices(x.shape(), indices.shape(), op.axis);
        return std::array{ranges.empty() ? x : slice(x, ranges), wide};
    });
    if (const std::optional<Tensor> rows = row_indices(inputs[0].shape(), inputs[1], op.axis)) {
        const Shape outer = axes_between(inputs[0].shape(), 0, rows->shape().rank());
        const Shape matrix = joined({{outer.count()}, axes_from(inputs[0].shape(), outer.rank())});
        return pick(reshape(inputs[0], matrix), flat_positions(outer, *rows, op.axis), 0);
    }
    return dispatch(op, inputs);
}

Tensor offsets_of(const Tensor& indices, int64_t length, int64_t stride) {
    require(length > 0 || indices.shape().count() == 0, "there are indices into an empty axis");
    return take(iota(indices.device(), length, stride), indices);
}

Tensor put_rows(const Tensor& x, const Tensor& rows, const Tensor& values, int64_t width,
                Accumulate how) {
    constexpr BinaryKind kinds[] = {BinaryKind::add, BinaryKind::add, BinaryKind::multiply,
                                    BinaryKind::minimum, BinaryKind::maximum};
    const Scatter op{how == Accumulate::replace ? std::nullopt
                                                : std::optional(kinds[static_cast<int>(how)])};
    const Tensor matrix = reshape(x, {x.shape().count() / std::max<int64_t>(width, 1), width});
    return reshape(
        dispatch(op, {matrix, flattened(rows), reshape(values, {rows.shape().count(), width})}),
        x.shape());
}

Tensor put_along_axis(const Tensor& x, const Tensor& indices, const Tensor& values, int64_t axis,
                      Accumulate how) {
    return in_context("put_along_axis", [&] {
        const Shape& shape = indices.shape();
        const int position = checked_axis(axis, x.shape().rank());
        reach_of_indices(x.shape(), shape, position);
        require(values.shape() == shape, "the values {} must have the indices' shape, {}",
                values.shape(), shape);

        const Tensor rows = row_indices(x.shape(), indices, position).value_or(indices);
        const int rank = rows.shape().rank();
        return put_rows(x, flat_positions(axes_between(x.shape(), 0, rank), rows, position), values,
                        axes_from(shape, rank).count(), how);
    });
}

Tensor argsort(const Tensor& x, int64_t axis, bool descending) {
    return in_context("argsort", [&] { return sorted_indices(x, axis, descending, std::nullopt); });
}

TopK top_k(const Tensor& x, int64_t k, int64_t axis, bool largest) {
    return in_context("top_k", [&] {
        const Tensor indices = sorted_indices(x, axis, largest, k);
        return TopK{pick_each(x, indices, checked_axis(axis, x.shape().rank())), indices};
    });
}

Tensor positions_of(const Tensor& mask) {
    const int64_t count = integers_of(sum(cast(mask, DType::i64)))[0];
    return dispatch(ArgSort{true, count}, {flattened(mask)});
}

Tensor nonzero(const Tensor& x) {
    return in_context("nonzero", [&] {
        const Tensor positions = with_axis(positions_of(as(x, DType::boolean)), 0);
        const Shape& shape = x.shape();
        const auto column = [&](const PerAxis& values) {
            return Tensor::from(x.device(), {shape.rank(), 1}, values);
        };
        return fmod(positions / column(dense_strides(shape)), column(shape));
    });
}

Tensor non_max_suppression(const Tensor& boxes, const Tensor& scores,
                           const SuppressionOptions& options) {
    return in_context("non_max_suppression", [&] {
        const Shape shape = scores.shape();
        require(shape.rank() == 3 && boxes.shape() == Shape{shape[0], shape[2], 4},
                "the boxes {} do not go with the scores {}", boxes.shape(), shape);
        const Tensor first = part(as(boxes, DType::f32), 2, 0, 2);
        const Tensor second = part(as(boxes, DType::f32), 2, 2, 4);
        const Tensor bounds = concat({minimum(first, second), maximum(first, second)}, 2);
        const std::optional<float> least = options.score_threshold;
        NonMaxSuppression op{options.iou_threshold, -infinity,
                             std::clamp<int64_t>(options.max_per_class, 0, shape[2])};
        Tensor ranks;
        if (scores.dtype() == DType::f32) {
            op.lowest = !least              ? -infinity
                        : *least < infinity ? std::nextafter(*least, infinity)
                                            : NAN;
            ranks = scores;
        } else {
            // Only their order matters, which a cast might lose.
            ranks = where(least ? greater(scores, *least) : equal(scores, scores),
                          -cast(argsort(argsort(scores, 2, true), 2), DType::f32), NAN);
        }

        const Tensor kept = flattened(dispatch(op, {bounds, ranks}));
        const Tensor places = positions_of(greater_equal(kept, 0));
        const Tensor lists = places / op.most;
        return stack({lists / shape[1], fmod(lists, shape[1]), pick(kept, places, 0)}, 1);
    });
}

}  // namespace tandem
