// What a model gives, so that one compiled form can serve a KV cache of many lengths.
#pragma once

#include <array>
#include <map>

#include "graph.hpp"
#include "handles.hpp"

namespace tandem {

/// A model's inputs, for two lengths of its past.
struct GrowingInputs {
    std::array<int64_t, 2> pasts;
    std::array<std::vector<TensorType>, 2> types;
    std::vector<size_t> on_host;  ///< Masks and positions.
    std::map<size_t, Tensor> constants;
    Device cpu;
};

/// The part of a model that depends on the past's length and on the inputs that are on the host,
/// but not on the tokens. It is worked out for each call, at the true length.
class HostProgram {
public:
    virtual ~HostProgram() = default;

    /// Its values, of which all that are not wanted may be empty. None if one does not have the
    /// shape that the two lengths foretold.
    virtual std::optional<std::vector<Tensor>> run(const std::vector<Tensor>& inputs, int64_t past,
                                                   std::vector<bool> wanted) const = 0;
};

/// The rest of the model, at each length. Its inputs are the model's, and then the host's values.
struct GrowingTrace {
    std::array<Graph, 2> graphs;
    std::shared_ptr<const HostProgram> host;
};

}  // namespace tandem
