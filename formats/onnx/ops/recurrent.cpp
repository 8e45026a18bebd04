// RNN, GRU and LSTM. The inputs of all the steps, in both directions, are projected in one product.
#include "onnx/ops/cells.hpp"
#include "onnx/ops/layers.hpp"

namespace tandem::onnx {
namespace {

/// DynamicQuantizeLSTM's weights [directions, k, width] as one matrix [k, directions * width], with
/// their scales at an input and their zero points after those.
Quantized side_by_side(const Call& call, size_t weights, size_t scales) {
    const Shape& shape = call[weights].shape();
    const auto for_each_column = [&](const Tensor& given) {
        return flattened(broadcast_to(reshape(given, {shape[0], -1}), {shape[0], shape[2]}));
    };
    return {flattened_from(move_axis(call[weights], 0, 1), 1), for_each_column(call[scales]),
            for_each_column(call[scales + 1]), 1};
}

RecurrentLayer layer_of(const Call& call, const Recurrent& op, int64_t directions) {
    const bool batch_first = !op.rounds_state && call.flag("layout");
    require(call[0].shape().rank() == 3 && call[2].shape().rank() == 3,
            "the input {} and the weights {} need three axes", call[0].shape(), call[2].shape());
    const Tensor x = widened(batch_first ? move_axis(call[0], 1, 0) : call[0]);
    const int64_t steps = x.shape()[0];
    const int64_t batch = x.shape()[1];
    const int64_t hidden = call[2].shape()[op.rounds_state ? 1 : 2];
    require(call.integer("hidden_size", hidden) == hidden,
            "hidden_size does not fit the weights {}", call[2].shape());
    const int64_t width = op.gates() * hidden;
    const auto given = [&](size_t input, const Shape& shape) {
        Tensor tensor = call.optional(input) ? widened(call[input])
                                             : Tensor::full(call.host(), {x.dtype(), shape}, 0);
        require(tensor.shape() == shape, "input {} must be {}, not {}", input, shape,
                tensor.shape());
        return tensor;
    };

    Tensor products;
    Tensor weights;
    if (op.rounds_state) {
        given(1, {directions, x.shape()[2], width});
        given(2, {directions, hidden, width});
        products = quantized_matmul(dynamically_quantized(x), side_by_side(call, 1, 8)).value();
        const Quantized q = side_by_side(call, 2, 10);
        weights = transpose(dequantize(q.integers, q.scale, q.zero));
    } else {
        const Tensor rows = reshape(given(1, {directions, width, x.shape()[2]}),
                                    {directions * width, x.shape()[2]});
        products = dispatch(MatMul{true}, {x, rows});
        weights = given(2, {directions, width, hidden});
    }
    const Tensor biases = given(3, {directions, 2 * width});
    const int64_t late = op.is_gru() ? hidden : 0;
    const Tensor bias =
        part(biases, 1, 0, width) + pad_axis(part(biases, 1, width, 2 * width - late), 1, 0, late);

    Tensors states;
    for (int64_t i = 0; i < op.states(); ++i) {
        states.push_back(batch_first ? move_axis(given(5 + i, {batch, directions, hidden}), 1, 0)
                                     : given(5 + i, {directions, batch, hidden}));
    }
    const Tensor lengths = call.optional(4)
                               ? as(call[4], DType::i64)
                               : Tensor::full(call.host(), {DType::i64, {batch}}, steps);
    require(lengths.shape() == Shape{batch}, "{} sequences cannot have the lengths {}", batch,
            lengths.shape());
    return {op,
            reshape(products + flattened(bias), {steps, batch, directions, op.gates(), hidden}),
            reshape(weights, {directions, op.gates(), hidden, hidden}),
            stack(states, 0),
            lengths,
            reshape(op.is_gru() ? part(biases, 1, width, 2 * width)
                                : given(op.is_lstm() ? 7 : SIZE_MAX, {directions, 3 * hidden}),
                    {directions, 3, hidden})};
}

/// The operator with a layer's activations, if the backends have a kernel for it.
std::optional<Recurrent> with_kernel(const RecurrentLayer& layer,
                                     const std::vector<CellActivations>& activations) {
    static const std::map<std::string, UnaryKind> kinds{{"sigmoid", UnaryKind::sigmoid},
                                                        {"tanh", UnaryKind::tanh},
                                                        {"relu", UnaryKind::relu},
                                                        {"hardsigmoid", UnaryKind::hard_sigmoid}};
    const auto& [dtype, shape] = layer.projected.type();
    // The state of a whole batch is rounded with one scale.
    if (dtype != DType::f32 || shape[0] == 0 || activations.front() != activations.back() ||
        (layer.op.rounds_state && shape[1] > 1)) {
        return std::nullopt;
    }
    Recurrent op = layer.op;
    for (size_t i = 0; i < std::size(op.cell.activations); ++i) {
        const auto& [name, alpha, beta] = activations[0][std::min(i, activations[0].size() - 1)];
        if (!kinds.contains(name)) {
            return std::nullopt;
        }
        op.cell.activations[i] = {kinds.at(name), alpha, beta};
    }
    return op;
}

Results import_recurrent(const Call& call, CellKind kind, bool rounds_state = false) {
    const auto [directions, reverse] = call.choice<std::pair<int64_t, bool>>(
        "direction",
        {{"forward", {1, false}}, {"reverse", {1, true}}, {"bidirectional", {2, false}}});
    const CellForm cell{.kind = kind,
                        .activations = {},
                        .clip = call.real("clip", infinity),
                        .has_peepholes = kind == CellKind::lstm && call.optional(7),
                        .is_coupled = kind == CellKind::lstm && call.flag("input_forget")};
    const RecurrentLayer layer = layer_of(call, {cell, reverse, rounds_state}, directions);
    const std::vector<CellActivations> activations = activations_of(call, kind, directions);
    const std::optional<Recurrent> op = with_kernel(layer, activations);
    const Tensor all = op ? dispatch(*op, {layer.projected, layer.weights, layer.initial,
                                           layer.lengths, layer.vectors})
                          : by_passes(call.scope(), layer, activations);

    const int64_t steps = layer.projected.shape()[0];
    Tensors outputs{part(all, 0, 0, steps)};
    for (int64_t i = 0; i < layer.op.states(); ++i) {
        outputs.push_back(element(all, 0, steps + i));
    }
    for (Tensor& output : outputs) {
        output = as(output, call[0].dtype());
        output = !rounds_state && call.flag("layout") ? move_axis(output, -2, 0) : output;
    }
    return outputs;
}

}  // namespace

Importers recurrent_importers() {
    using C = const Call&;
    using enum CellKind;
    return {
        {"GRU",
         [](C c) {
             return import_recurrent(c, c.flag("linear_before_reset") ? gru_linear_first : gru);
         }},
        {"LSTM", [](C c) { return import_recurrent(c, lstm); }},
        {"RNN", [](C c) { return import_recurrent(c, rnn); }},
        {"com.microsoft.DynamicQuantizeLSTM", [](C c) { return import_recurrent(c, lstm, true); }},
    };
}

}  // namespace tandem::onnx
