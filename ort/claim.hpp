#pragma once

#include "ort_api.hpp"

namespace tandem::ort {

/// The nodes that Tandem can run, in as few parts as leave the graph with no cycle. The reason for
/// each node that is left is logged.
std::vector<Nodes> parts_to_claim(const Ort::ConstGraph& graph, const Ort::Logger& logger);

}  // namespace tandem::ort
