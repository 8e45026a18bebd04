// Finding heads in the tensor that they were cut from.
#pragma once

#include "passes/element_map.hpp"
#include "passes/rewriter.hpp"

namespace tandem {

/// Heads, as moves of the elements of `source`.
struct Route {
    Shape heads;
    Tensor source;
    std::vector<std::pair<Op, Shape>> moves{};  ///< In order, each with its input's shape.
    bool shared = false;                        ///< Whether anything on the way has another use.
};

Route route_to(const Rewriter& rewriter, const Tensor& heads);

/// `map` says where the route's source lies. Every token must stay as aligned as a dense one is.
std::optional<HeadsView> view_along(const Route& route, ElementMap map);

inline std::optional<HeadsView> view_in_source(const Route& route) {
    return view_along(route, {1, 0, 0, route.source.shape().count()});
}

}  // namespace tandem
