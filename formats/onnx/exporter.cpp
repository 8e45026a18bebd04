// Each operator in ONNX's words, in the form that the importer and the passes turn back into it.
#include "onnx/exporter.hpp"

#include "functions/attention_parts.hpp"
#include "onnx/tensors.hpp"

namespace tandem::onnx {
namespace {

using Name = GraphWriter::Name;
using Settings = GraphWriter::Settings;

/// "leaky_relu" is "LeakyRelu", unless ONNX has another word.
std::string word_for(std::string_view name, DType dtype) {
    static const std::map<std::string_view, const char*> others{
        {"negative", "Neg"},   {"subtract", "Sub"},        {"multiply", "Mul"},
        {"divide", "Div"},     {"power", "Pow"},           {"fmod", "Mod"},
        {"minimum", "Min"},    {"maximum", "Max"},         {"less_equal", "LessOrEqual"},
        {"gelu_tanh", "Gelu"}, {"left_shift", "BitShift"}, {"right_shift", "BitShift"},
        {"prelu", "PRelu"}};
    if (others.contains(name)) {
        return others.at(name);
    }
    name.remove_prefix(dtype == DType::boolean && name.starts_with("bitwise_") ? 8 : 0);
    std::string word;
    for (size_t i = 0; i < name.size(); ++i) {
        word.append(name[i] == '_' ? 0 : 1, i == 0 || name[i - 1] == '_'
                                                ? static_cast<char>(name[i] - 'a' + 'A')
                                                : name[i]);
    }
    return word;
}

Integers list_of(const PerAxis& values) { return {values.begin(), values.end()}; }

int64_t number(bool flag) { return flag ? 1 : 0; }

class Exporter {
public:
    Exporter(GraphWriter& graph, const Device& host, const Request& request,
             std::vector<Name> inputs)
        : graph_(graph), host_(host), request_(request), in_(std::move(inputs)) {}

    Name result() {
        Name value = std::visit([&](const auto& op) { return write(op); }, request_.op);
        const DType real = is_float(request_.output.dtype) ? request_.output.dtype : DType::f32;
        const Overloaded apply{
            [&](const Unary& op) { return unary(op, value, real); },
            [&](const Cast& op) { return converted(value, op.to); },
            [&](const Requantize& op) {
                return graph_.node("QuantizeLinear",
                                   {value, scalar(DType::f32, op.scale), scalar(op.to, op.zero)});
            },
            [&](const Combine& op) {
                const Name operand = reshaped(in_[op.input], op.shape_kind == OperandShape::whole
                                                                 ? request_.output.shape
                                                                 : Shape{-1});
                return op.operand_first ? binary(op.kind, operand, value, real)
                                        : binary(op.kind, value, operand, real);
            }};
        for (const EpilogueStep& step : request_.epilogue) {
            value = std::visit(apply, step);
        }
        return value;
    }

private:
    DType dtype() const { return request_.inputs[0].dtype; }
    int rank() const { return request_.inputs[0].shape.rank(); }
    Name scalar(DType type, Scalar value) {
        return graph_.constant(scalar_tensor(host_, type, value));
    }
    Name list(const Integers& values) { return graph_.constant(tensor_of(host_, values)); }
    Name converted(const Name& x, DType to) {
        return graph_.node("Cast", {x}, {{"to", number_of(to)}});
    }
    Name reshaped(const Name& x, const Shape& shape) {
        return graph_.node("Reshape", {x, list(list_of(shape))},
                           {{"allowzero", number(shape != Shape{-1})}});
    }
    Name expanded(const Name& x, const Shape& shape) {
        return graph_.node("Expand", {x, list(list_of(shape))});
    }
    Name transposed(const Name& x, const PerAxis& axes, bool wanted = true) {
        return wanted ? graph_.node("Transpose", {x}, {{"perm", list_of(axes)}}) : x;
    }

    Name unary(const Unary& op, const Name& x, DType type) {
        using enum UnaryKind;
        if (facts_of(op.kind).domain == Domain::pixels) {
            return graph_.node("tandem.Pixels", {x},
                               {{"kind", op.name()}, {"alpha", op.alpha}, {"beta", op.beta}});
        }
        switch (op.kind) {
        case silu:
            return graph_.node("Mul", {x, graph_.node("Sigmoid", {x})});
        case clip:
            return graph_.node("Clip", {x, scalar(type, op.alpha), scalar(type, op.beta)});
        case gelu_tanh:
            return graph_.node("Gelu", {x}, {{"approximate", "tanh"}});
        case hard_sigmoid:
            return graph_.node("HardSigmoid", {x}, {{"alpha", op.alpha}, {"beta", op.beta}});
        default:
            return graph_.node(word_for(op.name(), type), {x},
                               op.kind == leaky_relu || op.kind == elu
                                   ? Settings{{"alpha", op.alpha}}
                                   : Settings{});
        }
    }

    Name binary(BinaryKind kind, const Name& a, const Name& b, DType type) {
        using enum BinaryKind;
        if (facts_of(kind).domain == Domain::pixels) {
            return graph_.node("tandem.Pixels", {a, b}, {{"kind", facts_of(kind).name}});
        }
        if (kind == not_equal) {
            return graph_.node("Not", {graph_.node("Equal", {a, b})});
        }
        const Settings settings =
            kind == fmod ? Settings{{"fmod", number(true)}}
            : kind == left_shift || kind == right_shift
                ? Settings{{"direction", kind == left_shift ? "LEFT" : "RIGHT"}}
                : Settings{};
        return graph_.node(word_for(facts_of(kind).name, type), {a, b}, settings);
    }

    /// One scale, or else one for every element, as blocks of one.
    Name with_scales(const char* type, DType integers) {
        const bool single =
            request_.inputs[1].shape.count() == 1 && request_.inputs[2].shape.count() == 1;
        const auto spread = [&](const Name& y) {
            return single ? reshaped(y, {}) : expanded(y, request_.output.shape);
        };
        const bool whole = request_.inputs[0].shape == request_.output.shape;
        const Name x = whole ? in_[0] : expanded(in_[0], request_.output.shape);
        return graph_.node(type, {x, spread(in_[1]), spread(converted(in_[2], integers))},
                           {{"axis", number(false)}, {"block_size", number(!single)}});
    }

    Name sliding(const char* type, std::vector<Name> inputs, const SlidingWindow& geometry,
                 Layout layout, Settings settings) {
        const auto along_axes = [&](std::initializer_list<int64_t SlidingAxis::*> members) {
            Integers values;
            for (const auto member : members) {
                values.insert(values.end(), rank() == 4 ? 1 : 0, geometry.y.*member);
                values.push_back(geometry.x.*member);
            }
            return values;
        };
        settings["kernel_shape"] = along_axes({&SlidingAxis::kernel});
        settings["strides"] = along_axes({&SlidingAxis::stride});
        settings["dilations"] = along_axes({&SlidingAxis::dilation});
        settings["pads"] = along_axes({&SlidingAxis::pad_start, &SlidingAxis::pad_end});
        inputs[0] =
            transposed(inputs[0], to_channels_first(rank()), layout == Layout::channels_last);
        return transposed(graph_.node(type, inputs, settings), to_channels_last(rank()),
                          layout == Layout::channels_last);
    }

    Name write(const Unary& op) { return unary(op, in_[0], dtype()); }
    Name write(const Binary& op) { return binary(op.kind, in_[0], in_[1], dtype()); }
    Name write(const Where&) { return graph_.node("Where", in_); }
    Name write(const Cast& op) { return converted(in_[0], op.to); }
    Name write(const Quantize& op) { return with_scales("QuantizeLinear", op.to); }
    Name write(const Dequantize&) { return with_scales("DequantizeLinear", dtype()); }
    Name write(const Softmax& op) { return graph_.node(op.log ? "LogSoftmax" : "Softmax", in_); }
    Name write(const Scan& op) {
        return graph_.node(op.product ? "CumProd" : "CumSum",
                           {in_[0], scalar(DType::i64, op.axis)});
    }
    Name write(const Reshape& op) { return reshaped(in_[0], op.shape); }
    Name write(const Bitcast& op) {
        return graph_.node("BitCast", in_, {{"to", number_of(op.to)}});
    }
    Name write(const Transpose& op) { return transposed(in_[0], op.axes); }
    Name write(const Expand& op) { return expanded(in_[0], op.shape); }
    Name write(const Concat& op) {
        return graph_.node("Concat", in_, {{"axis", int64_t{op.axis}}});
    }
    Name write(const Gather& op) {
        return graph_.node(op.elementwise ? "GatherElements" : "Gather", in_,
                           {{"axis", int64_t{op.axis}}});
    }
    Name write(const Resample& op) {
        return graph_.node("tandem.Resample", in_, {{"axis", int64_t{op.axis}}});
    }
    Name write(const NonMaxSuppression& op) {
        return graph_.node("tandem.Suppress", in_,
                           {{"overlap", op.overlap}, {"lowest", op.lowest}, {"most", op.most}});
    }
    Name write(const RoiAlign& op) {
        return graph_.node(
            "tandem.RoiAlign", in_,
            {{"height", op.height}, {"width", op.width}, {"greatest", number(op.greatest)}});
    }
    Name write(const ArgBest& op) {
        const int64_t length = request_.inputs[0].shape[op.axis];
        if (op == ArgBest{op.greatest, op.axis, length}) {
            return graph_.node(op.greatest ? "ArgMax" : "ArgMin", in_,
                               {{"axis", int64_t{op.axis}}});
        }
        return graph_.node(
            "tandem.ArgBest", in_,
            {{"greatest", number(op.greatest)},
             {"axis", int64_t{op.axis}},
             {"window", Integers{op.taps, op.count, op.start, op.stride, op.dilation}}});
    }
    Name write(const Recurrent& op) {
        Integers kinds;
        std::vector<float> parameters;
        for (const auto& [kind, alpha, beta] : op.cell.activations) {
            kinds.push_back(std::ranges::find(cell_activations, kind) - cell_activations.begin());
            parameters.insert(parameters.end(), {alpha, beta});
        }
        return graph_.node("tandem.Recurrent", in_,
                           {{"cell", static_cast<int64_t>(op.cell.kind)},
                            {"activations", kinds},
                            {"parameters", parameters},
                            {"clip", op.cell.clip},
                            {"peepholes", number(op.cell.has_peepholes)},
                            {"coupled", number(op.cell.is_coupled)},
                            {"reverse", number(op.reverse)},
                            {"rounds_state", number(op.rounds_state)}});
    }
    Name write(const Fft& op) {
        return graph_.node("tandem.Fft", in_, {{"inverse", number(op.inverse)}});
    }
    Name write(const Random& op) {
        return graph_.node(
            "tandem.Random", in_,
            {{"shape", list_of(op.shape)}, {"normal", number(op.normal)}, {"stream", op.stream}});
    }
    Name write(const ArgSort& op) {
        return graph_.node("TopK", {in_[0], list({op.keep})}, {{"largest", number(op.descending)}},
                           2);
    }
    Name write(const ImageOp& op) {
        Settings settings{{"kind", op.name()}};
        for (const auto& [name, numbers] : op.attributes()) {
            settings[name] = std::vector<float>(numbers.begin(), numbers.end());
        }
        return graph_.node("tandem.Image", in_, settings);
    }
    static Name write(const Custom&) {
        fail(ErrorCode::unsupported, "ONNX cannot hold a kernel of your own");
    }
    static Name write(const Fused&) {
        fail(ErrorCode::unsupported, "fused steps are written one at a time");
    }

    Name write(const Reduce& op) {
        return graph_.node("Reduce" + word_for(op.name(), dtype()),
                           {in_[0], list(axis_range(op.first, op.last))});
    }

    Name write(const Norm& op) {
        const Tensor ones = Tensor::full(host_, {dtype(), {request_.inputs[0].shape[-1]}}, 1);
        std::vector<Name> inputs{in_[0], in_.size() > 1 ? in_[1] : graph_.constant(ones)};
        const bool shifts = in_.size() > 2;
        inputs.insert(inputs.end(), shifts && op.centred ? 1 : 0, in_.back());
        const Name y = graph_.node(op.centred ? "LayerNormalization" : "RMSNormalization", inputs,
                                   {{"epsilon", op.epsilon}});
        return shifts && !op.centred ? graph_.node("Add", {y, in_[2]}) : y;
    }

    Name write(const GroupNorm& op) {
        const auto all = [&](double value) {
            return graph_.constant(Tensor::full(host_, {dtype(), {op.groups}}, value));
        };
        const Shape first = Transpose{to_channels_first(rank())}.permute(request_.output.shape);
        const Name rows = reshaped(transposed(in_[0], to_channels_first(rank())),
                                   {first[0], op.groups, first.count() / first[0] / op.groups});
        const Name y =
            graph_.node("InstanceNormalization", {rows, all(1), all(0)}, {{"epsilon", op.epsilon}});
        return transposed(reshaped(y, first), to_channels_last(rank()));
    }

    Name write(const MatMul& op) {
        PerAxis axes = axis_range(0, request_.inputs[1].shape.rank());
        std::swap(axes[-1], axes[-2]);
        const Name b = transposed(in_[1], axes, op.transpose_b);
        return is_8_bit_integer(dtype())
                   ? graph_.node("MatMulInteger", {in_[0], b, converted(in_[2], dtype())})
                   : graph_.node("MatMul", {in_[0], b});
    }

    Name write(const Conv& op) {
        return sliding(is_float(dtype()) ? "Conv" : "ConvInteger",
                       {in_[0], in_[1], converted(in_[2], dtype())}, op.geometry(request_.inputs),
                       op.options.layout, {{"group", op.options.groups}});
    }

    Name write(const ConvPair& op) {
        const std::vector<TensorType> types = ConvPair::depthwise_inputs(request_.inputs);
        const Op first = ConvPair::pointwise();
        const Op second = op.depthwise;
        Name middle =
            Exporter(graph_, host_, {first, request_.inputs.first(3), types[0]}, in_).result();
        middle = op.between ? unary(*op.between, middle, DType::f32) : middle;
        return Exporter(graph_, host_, {second, types, request_.output}, {middle, in_[3], in_[4]})
            .result();
    }

    Name write(const Pool& op) {
        Settings settings{{"ceil_mode", number(op.options.ceil_mode)}};
        if (op.kind == PoolKind::average) {
            settings["count_include_pad"] = number(op.options.count_include_pad);
        }
        return sliding(op.kind == PoolKind::max ? "MaxPool" : "AveragePool", in_,
                       op.geometry(request_.inputs), op.options.layout, settings);
    }

    Name viewed(size_t input, const std::optional<HeadsView>& view) {
        if (!view) {
            return in_[input];
        }
        std::vector<Name> positions;
        for (const Tensor& part : offsets_along_axes(host_, *view)) {
            positions.push_back(graph_.constant(part));
        }
        return graph_.node("Gather", {reshaped(in_[input], {request_.inputs[input].shape.count()}),
                                      graph_.node("Sum", positions)});
    }

    Name write(const UpdateRows& op) {
        return graph_.node("TensorScatter", {in_[0], viewed(1, op.view), in_[2]});
    }

    Name write(const Rotary& op) {
        return graph_.node("tandem.Rotary", in_,
                           {{"heads", op.heads},
                            {"head_dim", op.head_dim},
                            {"pairs", op.pairs},
                            {"interleaved", number(op.interleaved)}});
    }

    Name write(const BlockMatMul& op) {
        const auto [bits, block_size, codebook, int8] = op.format;
        return graph_.node("tandem.BlockMatMul",
                           {in_.begin(), in_.begin() + (op.has_zeros ? 4 : 3)},
                           {{"bits", int64_t{bits}},
                            {"block_size", block_size},
                            {"codebook", static_cast<int64_t>(codebook)},
                            {"int8_activations", number(int8)}});
    }

    Name write(const Projection& op) {
        const Name x = op.norm ? graph_.node("RMSNormalization", {in_[0], in_[op.norm_input()]},
                                             {{"epsilon", op.norm->epsilon}})
                               : in_[0];
        const Op product = product_of(op);
        const auto times = [&](bool of_gate) {
            const Request part{product, request_.inputs.first(1 + op.weight_inputs()),
                               request_.output};
            return Exporter(graph_, host_, part, op.product_inputs(x, in_, of_gate)).result();
        };
        return op.gate ? graph_.node("Mul", {unary(*op.gate, times(true), dtype()), times(false)})
                       : times(false);
    }

    Name write(const Attention& op) {
        const PerAxis swap{0, 2, 1, 3};
        std::vector<Name> inputs = in_;
        for (size_t i = 0; i < 3; ++i) {
            inputs[i] = viewed(i, op.views[i]);
        }
        const AttentionGeometry g = op.geometry(request_.inputs);
        if (inputs.size() > 4 || op.window || op.soft_cap > 0 || op.has_sinks || op.has_lengths ||
            (g.mask_batch > 1 && g.mask_batch < g.batch)) {
            Settings settings{{"scale", op.scale},
                              {"rule", static_cast<int64_t>(op.rule)},
                              {"soft_cap", op.soft_cap},
                              {"sinks", number(op.has_sinks)},
                              {"lengths", number(op.has_lengths)}};
            for (const auto& [name, limit] :
                 {std::pair{"causal", op.causal}, {"window", op.window}}) {
                if (limit) {
                    settings[name] = *limit;
                }
            }
            return transposed(graph_.node("tandem.Attention", inputs, settings), swap,
                              op.tokens_first);
        }
        if (op.causal.value_or(0) != 0) {
            const Name seen = graph_.constant(causal_mask(host_, g.queries, g.keys, *op.causal));
            inputs.resize(4);
            inputs[3] = in_.size() > 3
                            ? graph_.node("Where", {seen, in_[3], scalar(DType::f32, -infinity)})
                            : seen;
        }
        Name y = graph_.node("Attention", inputs,
                             {{"scale", op.scale}, {"is_causal", number(op.causal == 0)}});
        if (op.rule == Attention::Rule::nan_to_zero) {
            y = graph_.node("Where", {graph_.node("IsNaN", {y}), scalar(dtype(), 0), y});
        }
        return transposed(y, swap, op.tokens_first);
    }

    Name write(const Slice& op) {
        Integers ends;
        for (int axis = 0; axis < rank(); ++axis) {
            const int64_t end = op.starts[axis] + op.shape[axis] * op.steps[axis];
            ends.push_back(end < 0 ? INT64_MIN : end);
        }
        return graph_.node("Slice", {in_[0], list(list_of(op.starts)), list(ends),
                                     list(axis_range(0, rank())), list(list_of(op.steps))});
    }

    Name write(const Pad& op) {
        constexpr const char* modes[] = {"constant", "edge", "reflect", "wrap"};
        Integers pads = list_of(op.before);
        pads.insert(pads.end(), op.after.begin(), op.after.end());
        return graph_.node("Pad", {in_[0], list(pads), in_[1]},
                           {{"mode", modes[static_cast<int>(op.mode)]}});
    }

    Name write(const Scatter& op) {
        const std::string how = op.combine ? std::string(facts_of(*op.combine).name, 3) : "none";
        return graph_.node(
            "ScatterND", {in_[0], reshaped(in_[1], {request_.inputs[1].shape.count(), 1}), in_[2]},
            {{"reduction", how}});
    }

    GraphWriter& graph_;
    const Device& host_;
    const Request& request_;
    std::vector<Name> in_;
};

}  // namespace

GraphWriter::Name export_request(GraphWriter& writer, const Device& host, const Request& request,
                                 std::vector<GraphWriter::Name> inputs) {
    return Exporter(writer, host, request, std::move(inputs)).result();
}

std::string export_graph(const Graph& graph, const ModelSource& source) {
    GraphWriter writer;
    std::vector<Name> names;
    for (const Node& node : graph.nodes) {
        if (!node.op) {
            names.push_back(node.constant
                                ? writer.constant(tensor_of(source.host, node.constant))
                                : writer.input(source.inputs[names.size()].name, node.type));
            continue;
        }
        names.push_back(export_request(writer, source.host,
                                       {*node.op, graph.input_types(node), node.type},
                                       values_at(names, node.inputs)));
    }
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
        // In a chain, the last model's output may have the name of the first's input.
        std::string name = source.outputs[i].name;
        while (std::ranges::count(source.inputs, name, &ValueInfo::name) > 0) {
            name += "_out";
        }
        writer.output(name, names[graph.outputs[i]], graph.nodes[graph.outputs[i]].type);
    }
    return writer.model();
}

}  // namespace tandem::onnx
