#include "ops/recurrent.hpp"

#include <algorithm>

#include "fail.hpp"

namespace tandem {

bool operator==(const CellActivation& a, const CellActivation& b) {
    return a.kind == b.kind && a.alpha == b.alpha && a.beta == b.beta;
}

bool operator==(const CellForm& a, const CellForm& b) {
    return a.kind == b.kind && std::ranges::equal(a.activations, b.activations) &&
           a.clip == b.clip && a.has_peepholes == b.has_peepholes && a.is_coupled == b.is_coupled;
}

TensorType Recurrent::infer(TensorTypes inputs) const {
    const auto [steps, batch, directions, hidden] = geometry(inputs);
    const TensorType wanted[] = {{DType::f32, {steps, batch, directions, gates(), hidden}},
                                 {DType::f32, {directions, gates(), hidden, hidden}},
                                 {DType::f32, {states(), directions, batch, hidden}},
                                 {DType::i64, {batch}},
                                 {DType::f32, {directions, 3, hidden}}};
    for (size_t i = 0; i < std::size(wanted); ++i) {
        require(inputs[i] == wanted[i], "input {} must be {}, not {}", i, wanted[i], inputs[i]);
    }
    require(steps > 0 && directions <= 2, "it cannot take {} steps in {} directions", steps,
            directions);
    return {DType::f32, {steps + states(), directions, batch, hidden}};
}

RecurrentGeometry Recurrent::geometry(TensorTypes inputs) {
    const Shape& shape = inputs[0].shape;
    return {shape[0], shape[1], shape[2], shape[4]};
}

}  // namespace tandem
