#include "passes/route.hpp"

#include <algorithm>
#include <numeric>

namespace tandem {

Route route_to(const Rewriter& rewriter, const Tensor& heads) {
    constexpr size_t most_moves = 12;
    Route route{heads.shape(), heads};
    for (;;) {
        route.shared = route.shared || rewriter.uses_of(route.source) > 1;
        const Node* node = rewriter.tracer.producer(route.source);
        if (node == nullptr || route.moves.size() == most_moves || !traits_of(*node->op).is_view) {
            return route;
        }
        route.source = rewriter.tracer.inputs_of(*node)[0];
        route.moves.emplace(route.moves.begin(), *node->op, route.source.shape());
    }
}

std::optional<HeadsView> view_along(const Route& route, ElementMap map) {
    for (const auto& [op, shape] : route.moves) {
        if (!map.follow(op, shape)) {
            return std::nullopt;
        }
    }
    const std::optional<PerAxis> strides = map.strides(route.heads);
    if (!strides || (*strides)[3] > 1) {
        return std::nullopt;
    }
    const HeadsView view{route.heads, {(*strides)[0], (*strides)[1], (*strides)[2], map.offset()}};
    const auto aligned = [lanes = std::gcd<int64_t>(route.heads[3], 8)](int64_t at) {
        return at % lanes == 0;
    };
    return aligned(map.offset()) && std::all_of(strides->begin(), strides->end() - 1, aligned)
               ? std::optional(view)
               : std::nullopt;
}

}  // namespace tandem
