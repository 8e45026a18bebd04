#pragma once

#include "model_source.hpp"
#include "onnx/writer.hpp"

namespace tandem::onnx {

/// Writes the nodes that do a request's work, on values that the graph has already.
GraphWriter::Name export_request(GraphWriter& writer, const Device& host, const Request& request,
                                 std::vector<GraphWriter::Name> inputs);

/// The bytes of an ONNX model with a traced graph's meaning, and the names of a model's inputs and
/// outputs.
std::string export_graph(const Graph& graph, const ModelSource& source);

}  // namespace tandem::onnx
