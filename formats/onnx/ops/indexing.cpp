#include "functions/indexing.hpp"

#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

/// Puts a node's updates into its data.
using Put = std::function<Tensor(const Tensor& data, const Tensor& updates, Accumulate how)>;

/// The data count as one term. Integers are rounded down.
Tensor scatter_mean(const Call& call, const Put& put) {
    const DType dtype = call[0].dtype();
    require(dtype != DType::boolean, "bool has no mean");
    const auto total = [&](const Tensor& data, const Tensor& updates) {
        return put(data, updates, Accumulate::add);
    };
    const auto ones = [&](size_t input) {
        return Tensor::full(call.host(), {DType::i64, call[input].shape()}, 1);
    };
    const Tensor counts = total(ones(0), ones(2));
    if (is_float(dtype)) {
        return as(total(widened(call[0]), widened(call[2])) / as(counts, widened(dtype)), dtype);
    }
    // The halves of 64 bits are summed apart, so that nothing overflows.
    const auto high = [&](size_t input) {
        return size_of(dtype) == 8 ? as(right_shift(call[input], 32), DType::i64)
                                   : right_shift(as(call[input], DType::i64), 32);
    };
    const auto low = [&](size_t input) { return as(call[input], DType::i64) & 0xffffffffLL; };
    const Tensor highs = total(high(0), high(2));
    const Tensor carried = remainder(highs, counts);
    const Tensor lows = left_shift(carried, 32) + total(low(0), low(2));
    return as(left_shift((highs - carried) / counts, 32) + lows / counts, dtype);
}

Tensor scatter(const Call& call, const Put& put) {
    using enum Accumulate;
    const auto how = call.choice<std::optional<Accumulate>>("reduction", {{"none", replace},
                                                                          {"add", add},
                                                                          {"mul", multiply},
                                                                          {"min", min},
                                                                          {"max", max},
                                                                          {"mean", std::nullopt}});
    return how ? put(call[0], call[2], *how) : scatter_mean(call, put);
}

/// The slices of the data that tuples of indices name, after some batch axes.
struct Tuples {
    Tuples(const Shape& data, const Tensor& indices, int64_t batch_axes) {
        const Shape& all = indices.shape();
        require(batch_axes >= 0 && batch_axes < all.rank() && batch_axes + all[-1] <= data.rank(),
                "the indices {} do not fit the data {}", all, data);
        const auto first = static_cast<int>(batch_axes);
        const auto last = static_cast<int>(first + all[-1]);
        const Shape batch = axes_between(data, 0, first);
        require(axes_between(all, 0, first) == batch,
                "the indices {} and the data {} differ in their batch", all, data);

        const Shape points = axes_between(all, 0, all.rank() - 1);
        const Tensor starts =
            iota(indices.device(), batch.count(), count_between(data, first, last));
        rows = broadcast_to(reshape(starts, joined({batch, filled(points.rank() - first, 1)})),
                            points);
        for (int axis = first; axis < last; ++axis) {
            const Tensor offsets = offsets_of(element(indices, -1, axis - first), data[axis],
                                              count_between(data, axis + 1, last));
            rows = axis == 0 ? offsets : rows + offsets;
        }
        matrix = {count_between(data, 0, last), axes_from(data, last).count()};
        taken = joined({points, axes_from(data, last)});
    }

    Shape matrix;  ///< The data, with a row for each slice.
    Tensor rows;
    Shape taken;
};

Results import_gather_nd(const Call& call) {
    const Tuples tuples(call[0].shape(), call[1], call.integer("batch_dims", 0));
    return reshape(pick(reshape(call[0], tuples.matrix), flattened(tuples.rows), 0), tuples.taken);
}

Results import_scatter_nd(const Call& call) {
    const Tuples tuples(call[0].shape(), call[1], 0);
    require(call[2].shape() == tuples.taken, "the updates must be {}, not {}", tuples.taken,
            call[2].shape());
    return scatter(call, [&](const Tensor& data, const Tensor& updates, Accumulate how) {
        return put_rows(data, tuples.rows, updates, tuples.matrix[1], how);
    });
}

Results import_scatter_elements(const Call& call) {
    return scatter(call, [&](const Tensor& data, const Tensor& updates, Accumulate how) {
        return put_along_axis(data, call[1], updates, call.axis(0), how);
    });
}

Results import_top_k(const Call& call) {
    const int64_t k = call.opset() < 10 ? call.integer("k") : required(call.known_integer(1), "k");
    const TopK best = top_k(call[0], k, call.axis(-1), call.flag("largest", true));
    return std::vector{best.values, best.indices};
}

Results import_compress(const Call& call) {
    require(call[1].dtype() == DType::boolean && call[1].shape().rank() == 1,
            "the condition must be a vector of bool, not {}", call[1].type());
    const Tensor positions = positions_of(call[1]);
    return call.attribute("axis") != nullptr ? take(call[0], positions, call.axis(0))
                                             : take(flattened(call[0]), positions);
}

Results import_one_hot(const Call& call) {
    const int64_t depth = integers_of(cast(reshape(call[1], {}), DType::i64))[0];
    const int axis = checked_axis(call.integer("axis", -1), call[0].shape().rank() + 1);
    require(call[2].shape() == Shape{2}, "the values must be a pair, not {}", call[2].shape());
    Tensor indices = with_axis(as(call[0], DType::i64), axis);
    indices = call.opset() >= 11 ? where(less(indices, 0), indices + depth, indices) : indices;
    const Tensor hits =
        equal(indices, along(iota(call.host(), depth), axis, indices.shape().rank()));
    return where(hits, element(call[2], 0, 1), element(call[2], 0, 0));
}

Results import_reverse_sequence(const Call& call) {
    const Shape& shape = call[0].shape();
    const int time = checked_axis(call.integer("time_axis", 0), shape.rank());
    const int batch = checked_axis(call.integer("batch_axis", 1), shape.rank());
    require(time + batch == 1 && call[1].shape() == Shape{shape[batch]},
            "the lengths {} do not fit axes {} and {} of {}", call[1].shape(), time, batch, shape);
    const Tensor lengths = along(call[1], batch, 2);
    const Tensor steps = along(iota(call.host(), shape[time]), time, 2);
    const Tensor rows = offsets_of(where(less(steps, lengths), lengths - 1 - steps, steps),
                                   shape[time], time == 0 ? shape[1] : 1) +
                        along(iota(call.host(), shape[batch], batch == 0 ? shape[1] : 1), batch, 2);
    return pick(reshape(call[0], joined({{shape[0] * shape[1]}, axes_from(shape, 2)})), rows, 0);
}

Results import_unique(const Call& call) {
    const bool whole = call.attribute("axis") == nullptr;
    const Tensor x = whole ? flattened(call[0]) : call[0];
    const int axis = whole ? 0 : call.axis(0);
    const int64_t count = x.shape()[axis];
    const Tensor rows =
        reshape(move_axis(x, axis, 0), {count, x.shape().count() / std::max<int64_t>(count, 1)});

    // Stable sorts by each column, from the last, put equal rows together with the first in front.
    Tensor order = iota(call.host(), count);
    for (int64_t column = rows.shape()[1]; column-- > 0;) {
        order = pick(order, argsort(pick(element(rows, 1, column), order, 0)), 0);
    }
    const Tensor sorted = pick(rows, order, 0);
    const Tensor changes =
        max(cast(not_equal(part(sorted, 0, 1, count), part(sorted, 0, 0, -1)), DType::u8), {1});
    const Tensor is_new = cast(pad_axis(changes, 0, count > 0 ? 1 : 0, 0, 1), DType::boolean);

    const Tensor starts = positions_of(is_new);
    Tensor firsts = pick(order, starts, 0);
    Tensor counts = part(pad_axis(starts, 0, 0, 1, count), 0, 1, count + 1) - starts;
    Tensor inverse = pick(cumsum(cast(is_new, DType::i64), 0) - 1, argsort(order), 0);
    if (!call.flag("sorted", true)) {
        const Tensor as_met = argsort(firsts);
        firsts = pick(firsts, as_met, 0);
        counts = pick(counts, as_met, 0);
        inverse = pick(argsort(as_met), inverse, 0);
    }
    return std::vector{pick(x, firsts, axis), firsts, inverse, counts};
}

Results import_suppression(const Call& call) {
    SuppressionOptions options{static_cast<float>(call.known_real(3).value_or(0)),
                               call.known_real(4), call.known_integer(2).value_or(0)};
    Tensor boxes = call[0];
    if (call.flag("center_point_box")) {
        const Tensor centres = part(boxes, -1, 0, 2);
        const Tensor reach = part(boxes, -1, 2, INT64_MAX) / 2;
        boxes = concat({centres - reach, centres + reach}, -1);
    }
    return non_max_suppression(boxes, call[1], options);
}

}  // namespace

Importers indexing_importers() {
    using C = const Call&;
    return {
        {"Compress", import_compress},
        {"Gather", [](C c) -> Results { return take(c[0], c[1], c.axis(0)); }},
        {"GatherElements", [](C c) -> Results { return take_along_axis(c[0], c[1], c.axis(0)); }},
        {"GatherND", import_gather_nd},
        {"NonMaxSuppression", import_suppression},
        {"NonZero", [](C c) -> Results { return nonzero(c[0]); }},
        {"OneHot", import_one_hot},
        {"ReverseSequence", import_reverse_sequence},
        {"Scatter", import_scatter_elements},
        {"ScatterElements", import_scatter_elements},
        {"ScatterND", import_scatter_nd},
        {"TopK", import_top_k},
        {"Unique", import_unique},
    };
}

}  // namespace tandem::onnx
