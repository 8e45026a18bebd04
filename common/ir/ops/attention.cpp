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

AttentionGeometry::Strides strides_of(const Shape& stored, bool tokens_first) {
    PerAxis strides = dense_strides(stored);
    for (int axis = 0; axis < 3; ++axis) {
        strides[axis] *= stored[axis] == 1 ? 0 : 1;
    }
    strides = swapped(strides, tokens_first);
    return {strides[0], strides[1], strides[2]};
}

}  // namespace

AttentionGeometry Attention::geometry(TensorTypes inputs) const {
    for (size_t i = 0; i < inputs.size(); ++i) {
        require(inputs[i].shape.rank() == 4 || (i < views.size() && views[i]),
                "the inputs need four axes, but one is {}", inputs[i].shape);
    }
    const auto view = [&](size_t i) {
        return views[i] ? *views[i]
                        : HeadsView{inputs[i].shape, strides_of(inputs[i].shape, false)};
    };
    const auto [q, query] = view(0);
    const auto [k, key] = view(1);
    const auto [v, value] = view(2);
    require(k[0] == q[0] && k[3] == q[3] && k[1] > 0 && q[1] % k[1] == 0 && k[2] > 0 && k[3] > 0,
            "the queries {} do not go with the keys {}", q, k);
    require(axes_between(k, 0, 3) == axes_between(v, 0, 3),
            "the keys {} do not go with the values {}", k, v);

    AttentionGeometry::Strides mask;
    if (inputs.size() > 3) {
        const Shape scores{q[0], q[1], q[2], k[2]};
        require(inputs[3].dtype == DType::f32 && inputs[3].shape[3] == k[2] &&
                    broadcast(inputs[3].shape, scores) == scores,
                "the mask {} does not fit the scores {}", inputs[3], scores);
        require(inputs.size() == 4 || inputs[4] == TensorType{DType::boolean, inputs[3].shape},
                "the kept scores must be marked in the shape of the mask, {}", inputs[3].shape);
        mask = strides_of(inputs[3].shape, false);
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
            .output = strides_of(output, tokens_first),
            .mask = mask};
}

TensorType Attention::infer(TensorTypes inputs) const {
    const AttentionGeometry g = geometry(inputs);
    return {layer_dtype(inputs.first(3)),
            swapped({g.batch, g.heads, g.queries, g.value_dim}, tokens_first)};
}

}  // namespace tandem
