#pragma once

#include <array>

#include "ops/domain.hpp"

namespace tandem {

inline constexpr std::array cell_activations{UnaryKind::sigmoid, UnaryKind::tanh, UnaryKind::relu,
                                             UnaryKind::hard_sigmoid};

bool operator==(const CellActivation& a, const CellActivation& b);
bool operator==(const CellForm& a, const CellForm& b);

struct RecurrentGeometry {
    int64_t steps;
    int64_t batch;
    int64_t directions;
    int64_t hidden;
};

/// The time loop of an RNN, a GRU or an LSTM, with ONNX's order of gates. Its inputs:
///
///   projected  f32[steps, batch, directions, gates, hidden]  each step's input product and biases
///   weights    f32[directions, gates, hidden, hidden]        with a row for each unit
///   initial    f32[states, directions, batch, hidden]        h, and an LSTM's c
///   lengths    i64[batch]                                    later steps give 0 and keep the state
///   vectors    f32[directions, 3, hidden]                    an LSTM's peepholes; or last, the
///                                                            bias of a GRU's last product
///
/// It gives [steps + states, directions, batch, hidden]: each step's h, and then the last states.
struct Recurrent {
    CellForm cell;
    bool reverse = false;  ///< The first direction runs backwards. A second always does.
    /// Before each product, a sequence's h is rounded as DynamicQuantizeLinear would round it.
    bool rounds_state = false;

    bool is_lstm() const { return cell.kind == CellKind::lstm; }
    bool is_gru() const {
        return cell.kind == CellKind::gru || cell.kind == CellKind::gru_linear_first;
    }
    int64_t gates() const { return is_lstm() ? 4 : is_gru() ? 3 : 1; }
    int64_t states() const { return is_lstm() ? 2 : 1; }

    /// A plain GRU needs all of its reset gate before its last product, so a step has two phases.
    int phases() const { return cell.kind == CellKind::gru ? 2 : 1; }

    const char* name() const { return is_lstm() ? "lstm" : is_gru() ? "gru" : "rnn"; }
    TensorType infer(TensorTypes inputs) const;
    static RecurrentGeometry geometry(TensorTypes inputs);
    bool operator==(const Recurrent&) const = default;
};

}  // namespace tandem
