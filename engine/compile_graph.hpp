#pragma once

#include "executable.hpp"
#include "model_source.hpp"

namespace tandem {

/// Runs the passes on a graph of a model's, and schedules it. Its first inputs are `caches` KV
/// caches.
std::unique_ptr<Executable> compile_graph(Graph graph, const ModelSource& source,
                                          const Target& target, bool is_decoder, size_t caches = 0);

}  // namespace tandem
