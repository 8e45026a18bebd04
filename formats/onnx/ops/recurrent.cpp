// RNN, GRU and LSTM, unrolled in time. The inputs of all the steps are projected in one product.
#include <algorithm>

#include "onnx/call.hpp"
#include "text.hpp"

namespace tandem::onnx {
namespace {

using Tensors = std::vector<Tensor>;
using Activation = std::function<Tensor(const Tensor&)>;

/// Gives the node's activations in turn. Each takes the parameters that it needs from two lists.
class Activations {
public:
    Activations(const Call& call, Names defaults)
        : given_(call.attribute("activations")),
          alphas_{call.attribute("activation_alpha")},
          betas_{call.attribute("activation_beta")},
          defaults_(std::move(defaults)) {}

    Activation next() {
        require(given_ == nullptr || place_ < given_->texts.size(), "it has too few activations");
        const std::string name =
            given_ != nullptr ? given_->texts[place_] : defaults_[place_ % defaults_.size()];
        ++place_;
        return named(lower_case(name));
    }

private:
    struct Parameters {
        float next(float missing) {
            return list != nullptr && position < list->reals.size() ? list->reals[position++]
                                                                    : missing;
        }

        const Attribute* list;
        size_t position = 0;
    };

    float alpha(float missing) { return alphas_.next(missing); }
    float beta(float missing) { return betas_.next(missing); }

    Activation named(const std::string& name) {
        using X = const Tensor&;
        const std::map<std::string, Tensor (*)(X)> plain{
            {"relu", relu},
            {"tanh", tanh},
            {"sigmoid", sigmoid},
            {"softplus", softplus},
            {"softsign", [](X x) { return x / (1 + abs(x)); }}};
        if (plain.contains(name)) {
            return plain.at(name);
        }
        if (name == "affine") {
            return [a = alpha(1), b = beta(0)](X x) { return x * a + b; };
        }
        if (name == "leakyrelu") {
            return [a = alpha(0.01F)](X x) { return leaky_relu(x, a); };
        }
        if (name == "thresholdedrelu") {
            return [a = alpha(1)](X x) { return where(greater(x, a), x, 0); };
        }
        if (name == "scaledtanh") {
            return [a = alpha(1), b = beta(1)](X x) { return tanh(x * b) * a; };
        }
        if (name == "hardsigmoid") {
            return [a = alpha(0.2F), b = beta(0.5F)](X x) { return hard_sigmoid(x, a, b); };
        }
        require(name == "elu", "there is no activation \"{}\"", printable(name));
        return [a = alpha(1)](X x) { return elu(x, a); };
    }

    const Attribute* given_;
    Parameters alphas_;
    Parameters betas_;
    Names defaults_;
    size_t place_ = 0;
};

/// One direction's weights and activations.
struct Cell {
    /// Gates [first, last) of rows that have them all side by side.
    Tensor gates(const Tensor& x, int64_t first, int64_t last) const {
        return part(x, -1, first * hidden, last * hidden);
    }

    Tensor recur(const Tensor& h, int64_t first, int64_t last) const {
        return dispatch(MatMul{true}, {h, part(recurrence, 0, first * hidden, last * hidden)});
    }

    Tensor activate(size_t which, const Tensor& x) const {
        return activations[which](bound < infinity ? clip(x, -bound, bound) : x);
    }

    float bound;
    bool variant;  ///< GRU's linear_before_reset, or LSTM's input_forget.
    int64_t hidden;
    Tensor recurrence;
    Tensor late_bias;  ///< GRU's bias inside the reset gate.
    std::optional<Tensor> peepholes;
    std::vector<Activation> activations;
};

/// Gives the next state, from the projected input and the last state.
using Step = Tensors (*)(const Cell&, const Tensor&, const Tensors&);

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
    return {gate(1, memory) * cell.activations[2](memory), memory};
}

struct RecurrentKind {
    Step step;
    int64_t gates;
    size_t states;
    Names activations;
    const char* variant = nullptr;  ///< The name of its flag.
};

/// Which sequences have not ended at each step, as [steps, batch, 1], unless all are whole.
std::optional<Tensor> running_at(const Call& call, int64_t steps) {
    const std::optional<Tensor> lengths = call.optional(4);
    if (!lengths ||
        (!is_traced(*lengths) &&
         std::ranges::all_of(integers_of(*lengths), [&](int64_t n) { return n == steps; }))) {
        return std::nullopt;
    }
    return less(along(iota(call.host(), steps), 0, 3), along(as(*lengths, DType::i64), 1, 3));
}

/// Gives the output of every step, and then the last state.
Tensors run_direction(const Call& call, const RecurrentKind& kind, Activations& activations,
                      int64_t direction, bool backwards) {
    const bool batch_first = call.flag("layout");
    const Tensor x = widened(batch_first ? move_axis(call[0], 1, 0) : call[0]);
    const int64_t hidden = call[2].shape()[-1];
    require(call.integer("hidden_size", hidden) == hidden,
            "hidden_size does not fit the weights {}", call[2].shape());
    const int64_t width = kind.gates * hidden;
    const auto own = [&](size_t input, int axis, const Shape& shape) {
        Tensor tensor = call.optional(input) ? widened(element(call[input], axis, direction))
                                             : Tensor::full(call.host(), {x.dtype(), shape}, 0);
        require(tensor.shape() == shape, "input {} must have {} for each direction, not {}", input,
                shape, tensor.shape());
        return tensor;
    };

    const Tensor biases = own(3, 0, {2 * width});
    const int64_t late = kind.step == gru_step ? hidden : 0;
    const Tensor bias =
        part(biases, 0, 0, width) + pad_axis(part(biases, 0, width, 2 * width - late), 0, 0, late);
    const Tensor projected = dispatch(MatMul{true}, {x, own(1, 0, {width, x.shape()[2]})}) + bias;
    Cell cell{call.real("clip", infinity),
              kind.variant != nullptr && call.flag(kind.variant),
              hidden,
              own(2, 0, {width, hidden}),
              part(biases, 0, 2 * width - late, 2 * width),
              {},
              {}};
    if (kind.step == lstm_step && call.optional(7)) {
        cell.peepholes = own(7, 0, {3 * hidden});
    }
    while (cell.activations.size() < kind.activations.size()) {
        cell.activations.push_back(activations.next());
    }
    Tensors state;
    while (state.size() < kind.states) {
        state.push_back(own(5 + state.size(), batch_first ? 1 : 0, {x.shape()[1], hidden}));
    }

    const int64_t steps = x.shape()[0];
    const std::optional<Tensor> running = running_at(call, steps);
    Tensors outputs(steps);
    for (int64_t i = 0; i < steps; ++i) {
        const int64_t t = backwards ? steps - 1 - i : i;
        const Tensors next = kind.step(cell, element(projected, 0, t), state);
        for (size_t s = 0; s < state.size(); ++s) {
            state[s] = running ? where(element(*running, 0, t), next[s], state[s]) : next[s];
        }
        outputs[t] = next[0];
    }
    const Tensor all = steps > 0 ? stack(outputs, 0) : part(projected, 2, 0, hidden);
    state.insert(state.begin(), running ? where(*running, all, 0) : all);
    return state;
}

Results import_recurrent(const Call& call, const RecurrentKind& kind) {
    const auto directions = call.choice<std::vector<bool>>(
        "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
    require(call[0].shape().rank() == 3 && call[1].shape()[0] == std::ssize(directions),
            "the input {} and the weights {} do not fit {} directions", call[0].shape(),
            call[1].shape(), directions.size());
    Activations activations(call, kind.activations);
    std::vector<Tensors> results(1 + kind.states);
    for (const bool backwards : directions) {
        const Tensors own =
            run_direction(call, kind, activations, std::ssize(results[0]), backwards);
        for (size_t i = 0; i < own.size(); ++i) {
            results[i].push_back(own[i]);
        }
    }
    Tensors outputs;
    for (const Tensors& result : results) {
        const Tensor output = as(stack(result, -3), call[0].dtype());
        outputs.push_back(call.flag("layout") ? move_axis(output, -2, 0) : output);
    }
    return outputs;
}

}  // namespace

Importers recurrent_importers() {
    using C = const Call&;
    return {
        {"GRU",
         [](C c) {
             return import_recurrent(c,
                                     {gru_step, 3, 1, {"Sigmoid", "Tanh"}, "linear_before_reset"});
         }},
        {"LSTM",
         [](C c) {
             return import_recurrent(
                 c, {lstm_step, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, "input_forget"});
         }},
        {"RNN", [](C c) { return import_recurrent(c, {rnn_step, 1, 1, {"Tanh"}}); }},
    };
}

}  // namespace tandem::onnx
