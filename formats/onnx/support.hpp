#pragma once

#include "onnx/proto.hpp"

namespace tandem::onnx {

/// How many nodes of each operator the graph and the functions that it calls have.
std::map<std::string, int> count_operators(const ModelProto& model);

/// Throws unless its size, its operators and their opsets are within what Tandem runs.
void check_supported(const ModelProto& model);

bool has_random_nodes(const ModelProto& model);

}  // namespace tandem::onnx
