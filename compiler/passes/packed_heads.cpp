// A decoder's layer cuts Q, K and V from one product, rotates the first two, and joins the last two
// for its cache. With all three left where they are, that is one rotation and no copy.
#include "functions/axes.hpp"
#include "passes/passes.hpp"
#include "passes/route.hpp"

namespace tandem {
namespace {

/// Heads that lie side by side in rows of `width`, from a column on.
HeadsView side_by_side(const Shape& heads, int64_t width, int64_t first) {
    const auto stride = [&](int axis, int64_t value) { return heads[axis] == 1 ? 0 : value; };
    return {heads, {stride(0, heads[2] * width), stride(1, heads[3]), stride(2, width), first}};
}

/// Where heads were before any rotation.
struct Origin {
    Tensor source;
    std::optional<HeadsView> view;
    std::optional<Match<Rotary>> rotation;
};

Origin origin_of(const Rewriter& rewriter, const Tensor& heads) {
    const Shape& shape = heads.shape();
    const int64_t width = shape[1] * shape[3];
    Route route = route_to(rewriter, heads);
    auto rotation = rewriter.produced_by<Rotary>(route.source);
    if (!rotation || rotation->op.heads != shape[1] ||
        route.source.shape() != Shape{shape[0], shape[2], width} ||
        view_in_source(route) != side_by_side(shape, width, 0)) {
        return {route.source, view_in_source(route), std::nullopt};
    }
    Route earlier = route_to(rewriter, rotation->inputs[0]);
    earlier.heads = shape;
    earlier.moves.insert(earlier.moves.end(), route.moves.begin(), route.moves.end());
    return {earlier.source, view_in_source(earlier), rotation};
}

bool rotate_alike(const Origin& a, const Origin& b) {
    if (!a.rotation || !b.rotation) {
        return !a.rotation && !b.rotation;
    }
    const auto same_table = [&](size_t i) {
        return &Internals::of(a.rotation->inputs[i]) == &Internals::of(b.rotation->inputs[i]);
    };
    return a.rotation->op.pairs == b.rotation->op.pairs &&
           a.rotation->op.interleaved == b.rotation->op.interleaved && same_table(1) &&
           same_table(2);
}

}  // namespace

std::optional<Tensor> view_packed_heads(const Rewriter& rewriter) {
    const auto* given = rewriter.node.as<Attention>();
    if (given == nullptr || !given->has_lengths || rewriter.node.type.shape.count() == 0) {
        return std::nullopt;
    }
    const std::array cached{route_to(rewriter, rewriter.inputs[1]),
                            route_to(rewriter, rewriter.inputs[2])};
    auto update = rewriter.produced_by<UpdateRows>(cached[0].source);
    const auto rows =
        update && !update->op.view ? rewriter.produced_by<Concat>(update->inputs[1]) : std::nullopt;
    if (!rows || rows->op.axis != 1 || rows->inputs.size() != 2 ||
        !same_value(cached[0].source, cached[1].source) ||
        rewriter.uses_of(cached[0].source) != 2) {
        return std::nullopt;
    }

    const std::array heads{rewriter.inputs[0], rows->inputs[0], rows->inputs[1]};
    const std::array origins{origin_of(rewriter, heads[0]), origin_of(rewriter, heads[1]),
                             origin_of(rewriter, heads[2])};
    const Shape& q = heads[0].shape();
    const int64_t width = (q[1] + update->inputs[1].shape()[1]) * q[3];
    for (int64_t i = 0, first = 0; i < 3; first += heads[i++].shape()[1] * q[3]) {
        if (!same_value(origins[i].source, origins[0].source) ||
            origins[i].view != side_by_side(heads[i].shape(), width, first) ||
            heads[i].shape() != Shape{q[0], heads[i].shape()[1], q[2], q[3]}) {
            return std::nullopt;
        }
    }
    Attention op = *given;
    op.views = {origins[0].view, view_in_source(cached[0]), view_in_source(cached[1])};
    if (origins[0].source.shape().count() != q[0] * q[2] * width || origins[2].rotation ||
        !rotate_alike(origins[0], origins[1]) || !op.views[1] || !op.views[2]) {
        return std::nullopt;
    }

    Tensor packed = reshape(origins[0].source, {q[0], q[2], width});
    if (auto rotation = origins[0].rotation) {
        rotation->op.heads += heads[1].shape()[1];
        packed = dispatch(rotation->op, {packed, rotation->inputs[1], rotation->inputs[2]});
    }
    update->op.view = side_by_side(update->inputs[1].shape(), width, q[1] * q[3]);
    update->inputs[1] = packed;
    std::vector<Tensor> inputs = rewriter.inputs;
    inputs[0] = packed;
    inputs[1] = inputs[2] = dispatch(update->op, update->inputs);
    return dispatch(op, inputs);
}

}  // namespace tandem
