#pragma once

#include "decoding/growing_trace.hpp"
#include "onnx/proto.hpp"

namespace tandem::onnx {

/// Walks a decoder at two lengths of its past at once. See `ModelSource::trace_growing`.
GrowingTrace trace_growing(const std::shared_ptr<const ModelProto>& model, const Device& host,
                           const Names& names, const GrowingInputs& given);

/// Whether a node evicts old rows from its KV cache by itself.
bool keeps_only_a_window(const NodeProto& node);

}  // namespace tandem::onnx
