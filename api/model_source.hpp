#pragma once

#include "graph/tracer.hpp"

namespace tandem {

/// A model is a way to make a Graph for given input types.
struct Model::Source {
    virtual ~Source() = default;

    /// Records the model on a tracer whose inputs match `inputs`, and gives the last graph.
    virtual Graph specialise(Tracer& tracer) const = 0;
    virtual std::map<std::string, int> operator_counts() const = 0;
    virtual ModelBytes to_bytes() const = 0;

    Device host = open_host_device();  ///< Holds and folds the constants.
    std::vector<ValueInfo> inputs;
    std::vector<ValueInfo> outputs;
};

using ModelSource = Internals::ModelSource;

}  // namespace tandem
