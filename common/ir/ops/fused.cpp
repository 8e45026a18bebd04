#include "graph.hpp"

namespace tandem {

TensorType Fused::infer(TensorTypes /*inputs*/) const { return steps->nodes.back().type; }

}  // namespace tandem
