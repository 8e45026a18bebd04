#include "map_chain.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace tandem::cpu {
namespace {

using Source = MapChain::Value::Source;

/// For all the temporaries together, and for one.
constexpr int64_t scratch_elements = 6144;
constexpr int64_t piece_elements = 2048;

MapChain::Value number(float value) {
    return {Source::number, DType::f32, OperandShape::scalar, 0,
            std::bit_cast<std::uint32_t>(value)};
}

constexpr int clipping_stage = 4;

/// Which of `IsaTable::affine`'s inputs an operator's operand would be, `clipping_stage`, or 0.
int affine_stage_of(const Op& op, DType dtype) {
    const auto* unary = std::get_if<Unary>(&op);
    const bool clips =
        unary != nullptr && (unary->kind == UnaryKind::relu || unary->kind == UnaryKind::clip);
    return dtype != DType::f32                      ? 0
           : op == Op(Binary{BinaryKind::subtract}) ? 1
           : op == Op(Binary{BinaryKind::multiply}) ? 2
           : op == Op(Binary{BinaryKind::add})      ? 3
           : clips                                  ? clipping_stage
                                                    : 0;
}

}  // namespace

void join_rows(Map& map) {
    const auto continues = [&](const MapInput& input) {
        return input.data == nullptr || input.row_stride == (input.repeats ? 0 : map.columns);
    };
    if (map.output_stride == map.columns && std::ranges::all_of(map.inputs, continues)) {
        map.columns *= std::exchange(map.rows, 1);
    }
}

MapFunction map_function(const IsaTable& isa, const Op& op, DType first, DType last) {
    return std::visit(Overloaded{[&](const Unary& own) { return isa.unary(own.kind, last); },
                                 [&](const Binary& own) { return isa.binary(own.kind, last); },
                                 [&](const Cast& own) { return isa.cast(last, own.to); },
                                 [&](const Quantize& own) { return isa.quantize(own.to); },
                                 [&](const Dequantize&) { return isa.dequantize(first); },
                                 [&](const auto&) { return isa.where(bits_type(last)); }},
                      op);
}

bool suits_chain(const Request& request) {
    const auto is_narrow = [](const TensorType& type) { return size_of(type.dtype) <= 4; };
    const auto is_simple = [&](const TensorType& type) {
        return operand_shape_of(type.shape, request.output.shape).has_value();
    };
    return traits_of(request.op).is_elementwise && is_narrow(request.output) &&
           std::ranges::all_of(request.inputs, is_narrow) &&
           std::ranges::all_of(request.own_inputs(), is_simple);
}

bool is_chained(const Graph& graph, const Node& node) {
    if (!node.op || !traits_of(*node.op).is_elementwise || node.type.shape.count() == 0) {
        return false;
    }
    const std::vector<TensorType> inputs = graph.input_types(node);
    return suits_chain({*node.op, inputs, node.type, node.epilogue});
}

bool is_one_tree_of(const Graph& steps, size_t count) {
    const auto is_step = [](const Node& node) { return node.op && node.as<Reshape>() == nullptr; };
    return steps.outputs.size() == 1 &&
           std::cmp_equal(std::ranges::count_if(steps.nodes, is_step), count);
}

bool MapChain::extend_last(const Op& op, std::vector<Value> inputs) {
    const int stage = affine_stage_of(op, inputs[0].dtype);
    if (maps_.empty() || maps_.back().affine_stage == 0 || stage <= maps_.back().affine_stage ||
        maps_.back().result.shape != OperandShape::whole) {
        return false;
    }
    Step& last = maps_.back();
    const auto own = std::ranges::find_if(inputs, [&](const Value& input) {
        return input.source == Source::temporary && input.index == last.result.index;
    });
    if (own == inputs.end()) {
        return false;
    }
    inputs.erase(own);
    if (last.function != isa_.affine) {
        std::vector all{last.inputs[0], number(0), number(1), number(-0.0F)};
        all[last.affine_stage] = last.inputs[1];
        last = {isa_.affine, std::move(all), last.result, -INFINITY, INFINITY, 0};
    }
    last.affine_stage = stage;
    if (const auto* unary = std::get_if<Unary>(&op)) {
        const SplitEpilogue limits({*unary});
        last.alpha = limits.lowest;
        last.beta = limits.highest;
    } else {
        last.inputs[stage] = inputs[0];
        if (inputs[0].source == Source::temporary) {
            free_.push_back(inputs[0].index);
        }
    }
    return true;
}

MapChain::Value MapChain::add(const Op& op, std::vector<Value> inputs) {
    if (extend_last(op, inputs)) {
        return maps_.back().result;
    }
    std::vector<TensorType> types;
    Value result{Source::temporary, DType::f32, OperandShape::scalar, temporaries_};
    for (const Value& input : inputs) {
        types.push_back({input.dtype, {}});
        result.shape = std::max(result.shape, input.shape);
    }
    result.dtype = infer(op, types).dtype;
    if (free_.empty()) {
        ++temporaries_;
    } else {
        result.index = free_.back();
        free_.pop_back();
    }
    for (const Value& input : inputs) {
        if (input.source == Source::temporary) {
            free_.push_back(input.index);
        }
    }
    const auto* unary = std::get_if<Unary>(&op);
    maps_.push_back({map_function(isa_, op, types.front().dtype, types.back().dtype),
                     std::move(inputs), result, unary != nullptr ? unary->alpha : 0,
                     unary != nullptr ? unary->beta : 0, affine_stage_of(op, types.front().dtype)});
    return result;
}

MapChain::Value MapChain::as(Value value, DType dtype) {
    return value.dtype == dtype ? value : add(Cast{dtype}, {value});
}

MapChain::Value MapChain::add_widened(const Op& op, std::vector<Value> inputs) {
    if (!std::holds_alternative<Cast>(op)) {
        for (Value& input : inputs) {
            input = as(input, widened(input.dtype));
        }
    }
    return add(op, std::move(inputs));
}

MapChain::Value MapChain::add(const Epilogue& epilogue, Value value, const Operands& operand) {
    const Overloaded next{
        [&](const Unary& step) { return add_widened(step, {value}); },
        [&](const Combine& step) {
            const Value other = operand(step.input, step.shape_kind);
            return add_widened(Binary{step.kind}, step.operand_first ? std::vector{other, value}
                                                                     : std::vector{value, other});
        },
        [&](const Requantize& step) {
            return add(Quantize{step.to}, {value, number(step.scale), number(step.zero)});
        },
        [&](const Cast& step) { return as(value, step.to); }};
    for (const EpilogueStep& step : epilogue) {
        value = std::visit(next, step);
    }
    return value;
}

MapChain::Value MapChain::add(const Request& request, const Operands& operand) {
    std::vector<Value> inputs;
    for (const TensorType& input : request.own_inputs()) {
        inputs.push_back(
            operand(inputs.size(), operand_shape_of(input.shape, request.output.shape).value()));
    }
    const bool computes = traits_of(request.op).computes();
    const Value own =
        computes ? add_widened(request.op, std::move(inputs)) : add(request.op, std::move(inputs));
    return as(add(request.epilogue, own, operand), request.output.dtype);
}

MapChain::Value MapChain::apply(const Epilogue& epilogue, Value value, TensorTypes types) {
    return add(epilogue, value, [&](size_t input, OperandShape shape) {
        return Value{Source::input, types[input].dtype, shape, input};
    });
}

MapChain::Value MapChain::apply(const Request& elementwise) {
    return add(elementwise, [&](size_t input, OperandShape shape) {
        return Value{Source::input, elementwise.inputs[input].dtype, shape, input};
    });
}

MapChain::Value MapChain::apply(const Graph& steps, NodeId result, NodeId host,
                                const Value* of_host) {
    if (of_host != nullptr && result == host) {
        return *of_host;
    }
    const Node& node = steps.nodes[result];
    const std::vector<TensorType> types = steps.input_types(node);
    return add({*node.op, types, node.type, node.epilogue}, [&](size_t input, OperandShape shape) {
        NodeId id = node.inputs[input];
        id = steps.nodes[id].as<Reshape>() != nullptr ? steps.nodes[id].inputs[0] : id;
        Value value{Source::fused_input, types[input].dtype, shape, id};
        if (const ConstantPtr& constant = steps.nodes[id].constant) {
            value.source = Source::number;
            std::memcpy(&value.bits, constant->values()->data(), size_of(value.dtype));
        } else if (id >= steps.input_count) {
            return apply(steps, id, host, of_host);
        }
        return value;
    });
}

void MapChain::run(const Arguments& arguments, const OutputBlock& block, BlockData given,
                   BlockData target) const {
    alignas(64) std::uint32_t scratch[scratch_elements];
    const int64_t room =
        std::min(piece_elements, scratch_elements / static_cast<int64_t>(temporaries_) / 16 * 16);
    OutputBlock piece{};  // Within the block.

    const auto within = [&](BlockData data, DType dtype) {
        return static_cast<std::byte*>(data.data) +
               (piece.row * data.stride + piece.column) * static_cast<int64_t>(size_of(dtype));
    };
    const auto locate = [&](const Value& value) -> MapInput {
        const bool is_whole = value.shape == OperandShape::whole;
        const bool repeats = value.shape == OperandShape::scalar;
        switch (value.source) {
        case Source::given:
            return {within(given, value.dtype), given.stride, false};
        case Source::number:
            return {&value.bits, 0, true};
        case Source::temporary:
            return {scratch + value.index * room, is_whole ? piece.columns : 0, repeats};
        default:
            const Arguments& own = value.source == Source::input ? arguments : *arguments.fused;
            const int64_t stride = is_whole ? columns_ : 0;
            const int64_t at =
                repeats ? 0 : (block.row + piece.row) * stride + block.column + piece.column;
            return {
                address(own.inputs[value.index]) + at * static_cast<int64_t>(size_of(value.dtype)),
                stride, repeats};
        }
    };
    const auto run_step = [&](const Step& step) {
        const Value& result = step.result;
        const bool is_last = &step == &maps_.back();
        Map map{.rows = is_last || result.shape == OperandShape::whole ? piece.rows : 1,
                .columns = is_last || result.shape != OperandShape::scalar ? piece.columns : 1,
                .inputs = {},
                .output = is_last ? static_cast<void*>(within(target, result.dtype))
                                  : scratch + result.index * room,
                .output_stride = is_last ? target.stride : piece.columns,
                .alpha = step.alpha,
                .beta = step.beta};
        std::ranges::transform(step.inputs, map.inputs, locate);
        join_rows(map);
        step.function(map);
    };

    const int64_t height = std::max<int64_t>(room / std::max<int64_t>(block.columns, 1), 1);
    for (piece.row = 0; piece.row < block.rows; piece.row += height) {
        piece.rows = std::min(height, block.rows - piece.row);
        for (piece.column = 0; piece.column < block.columns; piece.column += room) {
            piece.columns = std::min(room, block.columns - piece.column);
            std::ranges::for_each(maps_, run_step);
        }
    }
}

}  // namespace tandem::cpu
