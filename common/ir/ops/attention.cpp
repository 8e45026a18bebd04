#include "ops/attention.hpp"

#include "fail.hpp"
#include "ops/domain.hpp"

namespace tandem {
namespace {

/// From either order of heads and tokens to the other, if `swap` is set.
PerAxis swapped(PerAxis values, bool swap) {
    if (swap) {
        std::swap(values[1], values[2]);
    }
    return values;
}

void check_one_for_each_sequence(const char* name, const TensorType& type, int64_t batch) {
    require(type.dtype == DType::i64 && (type.shape == Shape{batch} || type.shape == Shape{1}),
            "the {} must be i64[{}] or i64[1], not {}", name, batch, type);
}

}  // namespace

HeadsView dense_view(const Shape& stored, bool tokens_first) {
    require(stored.rank() == 4, "the inputs need four axes, but one is {}", stored);
    PerAxis strides = dense_strides(stored);
    for (int axis = 0; axis < 3; ++axis) {
        strides[axis] *= stored[axis] == 1 ? 0 : 1;
    }
    strides = swapped(strides, tokens_first);
    return {swapped(stored, tokens_first), {strides[0], strides[1], strides[2]}};
}

AttentionGeometry Attention::geometry(TensorTypes inputs) const {
    const auto view = [&](size_t i) { return views[i] ? *views[i] : dense_view(inputs[i].shape); };
    const auto [q, query] = view(0);
    const auto [k, key] = view(1);
    const auto [v, value] = view(2);
    require(k[0] == q[0] && k[3] == q[3] && k[1] > 0 && q[1] % k[1] == 0 && k[2] > 0 && k[3] > 0,
            "the queries {} do not go with the keys {}", q, k);
    require(axes_between(k, 0, 3) == axes_between(v, 0, 3),
            "the keys {} do not go with the values {}", k, v);

    require(!window || (causal && *window > 0),
            "a window needs a causal limit and at least one key");
    const auto masks = static_cast<int>(inputs.size()) - 3 - has_sinks - has_lengths;
    if (has_sinks) {
        require(inputs[3 + masks] == TensorType{DType::f32, {q[1]}},
                "the sinks must be f32[{}], not {}", q[1], inputs[3 + masks]);
    }
    if (has_lengths) {
        check_one_for_each_sequence("lengths", inputs.back(), q[0]);
    }
    AttentionGeometry::Strides mask;
    int64_t mask_batch = 1;
    if (masks > 0) {
        mask = dense_view(inputs[3].shape).strides;
        const Shape scores{q[0], q[1], q[2], k[2]};
        mask_batch = inputs[3].shape[0];
        const Shape period{mask_batch, q[1], q[2], k[2]};
        require(inputs[3].dtype == DType::f32 && inputs[3].shape[3] == k[2] &&
                    (mask_batch == q[0] || (mask_batch > 0 && q[0] % mask_batch == 0)) &&
                    broadcast(inputs[3].shape, period) == period,
                "the mask {} does not fit the scores {}", inputs[3], scores);
        require(masks == 1 || inputs[4] == TensorType{DType::boolean, inputs[3].shape},
                "the kept scores must be marked in the shape of the mask, {}", inputs[3].shape);
    }
    const Shape output = swapped({q[0], q[1], q[2], v[3]}, tokens_first);
    return {.batch = q[0],
            .heads = q[1],
            .group = q[1] / k[1],
            .queries = q[2],
            .keys = k[2],
            .head_dim = q[3],
            .value_dim = v[3],
            .query = query,
            .key = key,
            .value = value,
            .output = dense_view(output, tokens_first).strides,
            .mask = mask,
            .mask_batch = mask_batch,
            .masks = masks};
}

TensorType Attention::infer(TensorTypes inputs) const {
    const AttentionGeometry g = geometry(inputs);
    return {layer_dtype(inputs.first(3)),
            swapped({g.batch, g.heads, g.queries, g.value_dim}, tokens_first)};
}

TensorType UpdateRows::infer(TensorTypes inputs) const {
    const Shape& cache = inputs[0].shape;
    const Shape given = rows(inputs).shape;
    require(cache.rank() == 4 && given[0] == cache[0] && first_head + given[1] <= cache[1] &&
                given[2] <= cache[2] && given[3] == cache[3],
            "the rows {} do not fit the cache {}", given, cache);
    check_one_for_each_sequence("offsets", inputs[2], cache[0]);
    return {common_dtype(inputs.first(2)), cache};
}

TensorType Rotary::infer(TensorTypes inputs) const {
    const Shape& x = inputs[0].shape;
    const Shape& table = inputs[1].shape;
    require(x.rank() == 3 && head_dim > 0 && x[2] % head_dim == 0 && heads <= x[2] / head_dim &&
                pairs > 0 && 2 * pairs <= head_dim,
            "{} does not have {} heads of {} with {} pairs", x, heads, head_dim, pairs);
    require(inputs[1] == inputs[2] && inputs[1].dtype == DType::f32 && table.rank() == 3 &&
                (table[0] == x[0] || table[0] == 1) && table[1] == x[1] &&
                (table[2] == pairs || table[2] == 2 * pairs),
            "the cosines {} and the sines {} do not go with {}", inputs[1], inputs[2], x);
    return {layer_dtype(inputs.first(1)), x};
}

}  // namespace tandem
