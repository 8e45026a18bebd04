// What the importers of RNN, GRU and LSTM share.
#pragma once

#include "onnx/call.hpp"

namespace tandem::onnx {

/// A layer as the Recurrent operator takes it, in f32 or f64.
struct RecurrentLayer {
    Recurrent op;
    Tensor projected;
    Tensor weights;
    Tensor initial;
    Tensor lengths;
    Tensor vectors;
};

/// A node's activation, by its name in lower case.
struct NamedActivation {
    std::string name;
    float alpha = 0;
    float beta = 0;

    bool operator==(const NamedActivation&) const = default;
};
using CellActivations = std::vector<NamedActivation>;

/// Those of each direction.
std::vector<CellActivations> activations_of(const Call& call, CellKind cell, int64_t directions);

/// What Recurrent would give, in any type and with any activations, from a loop over simpler
/// operators.
Tensor by_passes(const Scope& scope, const RecurrentLayer& layer,
                 const std::vector<CellActivations>& activations);

}  // namespace tandem::onnx
