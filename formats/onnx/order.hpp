#pragma once

#include "onnx/proto.hpp"

namespace tandem::onnx {

/// Puts each node after those that it reads, and otherwise keeps the file's order, here and in
/// every graph within. It fills in `last_uses`, and throws unless each value is defined exactly
/// once.
void put_in_order(GraphProto& graph);

}  // namespace tandem::onnx
