// Recurrent cells of every form, composed of simpler operators.
#include "onnx/ops/cells.hpp"

#include "onnx/ops/layers.hpp"
#include "onnx/passes.hpp"
#include "text.hpp"

namespace tandem::onnx {
namespace {

Tensor activated(const NamedActivation& activation, const Tensor& x) {
    const auto& [name, alpha, beta] = activation;
    const std::map<std::string_view, Tensor (*)(const Tensor&)> plain{
        {"relu", relu}, {"tanh", tanh}, {"sigmoid", sigmoid}, {"softplus", softplus}};
    if (plain.contains(name)) {
        return plain.at(name)(x);
    }
    if (name == "softsign") {
        return x / (1 + abs(x));
    }
    if (name == "affine") {
        return x * alpha + beta;
    }
    if (name == "leakyrelu") {
        return leaky_relu(x, alpha);
    }
    if (name == "thresholdedrelu") {
        return where(greater(x, alpha), x, 0);
    }
    if (name == "scaledtanh") {
        return tanh(x * beta) * alpha;
    }
    return name == "elu" ? elu(x, alpha) : hard_sigmoid(x, alpha, beta);
}

/// One direction's weights and activations.
struct Cell {
    /// Gates [first, last) of rows that have them all side by side.
    Tensor gates(const Tensor& x, int64_t first, int64_t last) const {
        return part(x, -1, first * hidden, last * hidden);
    }

    Tensor recur(const Tensor& h, int64_t first, int64_t last) const {
        Tensor operand = h;
        if (rounds_state) {
            const Quantized q = dynamically_quantized(h);
            operand = dequantize(q.integers, q.scale, q.zero);
        }
        return dispatch(MatMul{true},
                        {operand, part(recurrence, 0, first * hidden, last * hidden)});
    }

    Tensor activate(size_t which, const Tensor& x) const {
        return activated(activations[which], bound < infinity ? clip(x, -bound, bound) : x);
    }

    float bound;
    bool variant;  ///< GRU's linear_before_reset, or LSTM's input_forget.
    bool rounds_state;
    int64_t hidden;
    CellActivations activations;
    Tensor recurrence{};
    Tensor late_bias{};  ///< GRU's bias inside the reset gate.
    std::optional<Tensor> peepholes{};
};

/// Gives the next state, from the projected input and the last state.
using CellStep = Tensors (*)(const Cell&, const Tensor&, const Tensors&);

Tensors rnn_step(const Cell& cell, const Tensor& x, const Tensors& state) {
    return {cell.activate(0, cell.recur(state[0], 0, 1) + x)};
}

Tensors gru_step(const Cell& cell, const Tensor& x, const Tensors& state) {
    const Tensor& h = state[0];
    const Tensor both = cell.activate(0, cell.recur(h, 0, 2) + cell.gates(x, 0, 2));
    const Tensor update = cell.gates(both, 0, 1);
    const Tensor reset = cell.gates(both, 1, 2);
    const Tensor carried = cell.variant ? (cell.recur(h, 2, 3) + cell.late_bias) * reset
                                        : cell.recur(reset * h, 2, 3) + cell.late_bias;
    return {(1 - update) * cell.activate(1, carried + cell.gates(x, 2, 3)) + update * h};
}

Tensors lstm_step(const Cell& cell, const Tensor& x, const Tensors& state) {
    const Tensor sums = cell.recur(state[0], 0, 4) + x;
    const auto gate = [&](int64_t which, const Tensor& memory) {
        const Tensor own = cell.gates(sums, which, which + 1);
        return cell.activate(
            0, cell.peepholes ? own + cell.gates(*cell.peepholes, which, which + 1) * memory : own);
    };
    const Tensor input = gate(0, state[1]);
    const Tensor forget = cell.variant ? 1 - input : gate(2, state[1]);
    const Tensor memory = forget * state[1] + input * cell.activate(1, cell.gates(sums, 3, 4));
    return {gate(1, memory) * activated(cell.activations[2], memory), memory};
}

/// The fixed values are the projected inputs, the lengths, and the cell's three tensors.
decltype(Passes::body) pass_of(const Cell& settings, CellStep step, bool backwards) {
    return [=](const Scope&, const Tensor& counter, Values state, const Values& fixed) {
        Cell cell = settings;
        cell.recurrence = tensor_in(fixed[2]);
        cell.late_bias = tensor_in(fixed[3]);
        cell.peepholes = fixed[4].tensor;
        const Tensor& projected = tensor_in(fixed[0]);
        const Tensor time = backwards ? projected.shape()[0] - 1 - counter : counter;
        const Tensor running = with_axis(less(time, tensor_in(fixed[1])), 1);
        Tensors before;
        std::ranges::transform(state, std::back_inserter(before), tensor_in);
        const Tensors next = step(cell, row_at(projected, time), before);
        for (size_t i = 0; i < state.size(); ++i) {
            state[i] = {where(running, next[i], before[i])};
        }
        return PassResults{std::move(state), {{where(running, next[0], 0)}}};
    };
}

}  // namespace

std::vector<CellActivations> activations_of(const Call& call, CellKind cell, int64_t directions) {
    // Each has as many parameters as it has defaults here.
    static const std::map<std::string, std::vector<float>> defaults{{"relu", {}},
                                                                    {"tanh", {}},
                                                                    {"sigmoid", {}},
                                                                    {"softplus", {}},
                                                                    {"softsign", {}},
                                                                    {"affine", {1, 0}},
                                                                    {"leakyrelu", {0.01F}},
                                                                    {"thresholdedrelu", {1}},
                                                                    {"scaledtanh", {1, 1}},
                                                                    {"hardsigmoid", {0.2F, 0.5F}},
                                                                    {"elu", {1}}};
    const Names usual = cell == CellKind::lstm  ? Names{"sigmoid", "tanh", "tanh"}
                        : cell == CellKind::rnn ? Names{"tanh"}
                                                : Names{"sigmoid", "tanh"};
    const Attribute* given = call.attribute("activations");
    const std::array lists{call.attribute("activation_alpha"), call.attribute("activation_beta")};
    std::array<size_t, 2> taken{};
    std::vector<CellActivations> all(directions);
    for (size_t i = 0; i < directions * usual.size(); ++i) {
        require(given == nullptr || i < given->texts.size(), "it has too few activations");
        const std::string name =
            given != nullptr ? lower_case(given->texts[i]) : usual[i % usual.size()];
        require(defaults.contains(name), "there is no activation \"{}\"", printable(name));
        std::vector<float> parameters = defaults.at(name);
        for (size_t p = 0; p < parameters.size(); ++p) {
            if (lists[p] != nullptr && taken[p] < lists[p]->reals.size()) {
                parameters[p] = lists[p]->reals[taken[p]++];
            }
        }
        parameters.resize(2);
        all[i / usual.size()].push_back({name, parameters[0], parameters[1]});
    }
    return all;
}

Tensor by_passes(const Scope& scope, const RecurrentLayer& layer,
                 const std::vector<CellActivations>& activations) {
    const Recurrent& op = layer.op;
    const auto [steps, batch, directions, hidden] =
        Recurrent::geometry(std::array{layer.projected.type()});
    Tensors results;
    for (int64_t direction = 0; direction < directions; ++direction) {
        const Cell cell{op.cell.clip,
                        op.cell.is_coupled || op.cell.kind == CellKind::gru_linear_first,
                        op.rounds_state, hidden, activations[direction]};
        const Tensor vectors = element(layer.vectors, 0, direction);
        const Tensor initial = element(layer.initial, 1, direction);
        const bool backwards = op.reverse || direction == 1;
        Passes passes{.count = scalar_tensor(scope.setting().host, DType::i64, steps),
                      .carried = {},
                      .fixed = {{flattened_from(element(layer.projected, 2, direction), 2)},
                                {layer.lengths},
                                {reshape(element(layer.weights, 0, direction),
                                         {op.gates() * hidden, hidden})},
                                {element(vectors, 0, 2)},
                                op.cell.has_peepholes ? Value{flattened(vectors)} : Value()},
                      .gathered = {Loop::Gathered::stacked},
                      .body_nodes = 24,
                      .body = pass_of(cell,
                                      op.is_lstm()  ? lstm_step
                                      : op.is_gru() ? gru_step
                                                    : rnn_step,
                                      backwards)};
        for (int64_t i = 0; i < op.states(); ++i) {
            passes.carried.push_back({element(initial, 0, i)});
        }
        const std::optional<PassResults> done = passes.run(scope);
        if (!done) {
            results.push_back(initial);
            continue;
        }
        const Tensor& outputs = tensor_in(done->gathered[0]);
        Tensors rows{backwards ? reversed(outputs, 0) : outputs};
        for (const Value& state : done->carried) {
            rows.push_back(with_axis(tensor_in(state), 0));
        }
        results.push_back(concat(rows, 0));
    }
    return stack(results, 1);
}

}  // namespace tandem::onnx
