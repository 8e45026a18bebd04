// Sequences and optionals cross the edge of a graph as tensors: a header, and then their own. The
// header is empty, and its shape says what follows, so a stage's types say all that there is to
// know.
#pragma once

#include "handles.hpp"

namespace tandem {

inline bool has_header(const ValueInfo& value) { return value.is_sequence || value.is_optional; }

/// Without a header, the value must be a tensor.
void append_value(std::vector<Tensor>& tensors, const AnyValue& value, bool with_header,
                  const Device& host);

/// Takes a value off the front.
AnyValue take_value(std::span<const Tensor>& tensors, bool with_header);

}  // namespace tandem
