#include "op_traits.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "graph.hpp"

namespace tandem {
namespace {

using Math = OpTraits::Math;
using Narrowing = OpTraits::Narrowing;

Narrowing narrowing_unless(bool leaves_range) {
    return leaves_range ? Narrowing::never : Narrowing::with_inputs;
}

OpTraits elementwise(Math math, Narrowing narrowing) {
    return {.math = math, .narrowing = narrowing, .is_elementwise = true};
}

OpTraits copy(Narrowing narrowing = Narrowing::with_inputs) {
    return {.math = Math::none, .narrowing = narrowing, .is_identity_on_same_type = true};
}

OpTraits view(bool is_relayout, bool is_identity_on_same_type) {
    return {.math = Math::none,
            .narrowing = Narrowing::with_inputs,
            .is_view = true,
            .is_relayout = is_relayout,
            .commutes_with_quantize = true,
            .is_identity_on_same_type = is_identity_on_same_type};
}

OpTraits traits(const auto& /*any other*/) { return {}; }

OpTraits traits(const Unary& op) {
    using enum UnaryKind;
    constexpr std::array unbounded{exp, expm1, sinh, cosh, tan, log, log1p};
    return elementwise(Math::pointwise,
                       narrowing_unless(std::ranges::count(unbounded, op.kind) > 0 ||
                                        facts_of(op.kind).domain == Domain::pixels));
}

OpTraits traits(const Binary& op) {
    return elementwise(Math::pointwise,
                       narrowing_unless(op.kind == BinaryKind::power ||
                                        facts_of(op.kind).domain == Domain::pixels));
}

OpTraits traits(const Cast&) {
    return {.math = Math::cast, .is_elementwise = true, .is_identity_on_same_type = true};
}

OpTraits traits(const Where&) { return elementwise(Math::none, Narrowing::with_inputs); }
OpTraits traits(const Quantize&) { return elementwise(Math::pointwise, Narrowing::never); }
OpTraits traits(const Dequantize&) { return elementwise(Math::pointwise, Narrowing::never); }

OpTraits traits(const Reduce& op) {
    return {.narrowing =
                narrowing_unless(op.kind == ReduceKind::sum || op.kind == ReduceKind::prod)};
}

OpTraits traits(const Pool& op) {
    return {.narrowing = Narrowing::with_inputs,
            .commutes_with_quantize = op.kind == PoolKind::max};
}

OpTraits traits(const Softmax&) { return {Math::pointwise, Narrowing::with_inputs}; }
OpTraits traits(const Norm&) { return {Math::summation, Narrowing::with_inputs}; }
OpTraits traits(const GroupNorm&) { return {Math::summation, Narrowing::with_inputs}; }
OpTraits traits(const Resample&) { return {Math::summation, Narrowing::with_inputs, 1}; }
OpTraits traits(const MatMul&) { return {Math::matmul, Narrowing::always}; }
OpTraits traits(const BlockMatMul&) { return {Math::matmul, Narrowing::always, 1}; }
OpTraits traits(const Projection&) { return {Math::matmul}; }
OpTraits traits(const Conv&) { return {Math::matmul, Narrowing::always, 2}; }
OpTraits traits(const Attention&) { return {Math::matmul, Narrowing::always, 3}; }

OpTraits traits(const Rotary&) { return {Math::summation, Narrowing::with_inputs, 1}; }

OpTraits traits(const UpdateRows&) {
    return {.math = Math::none, .narrowing = Narrowing::with_table, .updates_input = true};
}

OpTraits traits(const Reshape&) { return view(true, true); }
OpTraits traits(const Transpose& op) { return view(true, std::ranges::is_sorted(op.axes)); }
OpTraits traits(const Slice& op) { return view(false, op.steps == filled(op.steps.rank(), 1)); }
OpTraits traits(const Bitcast&) { return copy(Narrowing::never); }
OpTraits traits(const Expand&) { return copy(); }
OpTraits traits(const Concat&) { return copy(); }
OpTraits traits(const Pad&) { return copy(); }

OpTraits traits(const Gather&) { return {Math::none, Narrowing::with_table}; }
OpTraits traits(const Scatter& op) { return {op.combine ? Math::summation : Math::none}; }
OpTraits traits(const ArgSort&) { return {Math::none}; }
OpTraits traits(const Random&) { return {Math::none}; }
OpTraits traits(const Custom&) { return {Math::user_kernel}; }

OpTraits traits(const Fused& op) {
    const auto multiplies = [&](NodeId host) {
        return traits_of(*op.steps->nodes[host].op).math == Math::matmul;
    };
    return {std::ranges::any_of(op.hosts, multiplies) ? Math::matmul : Math::summation};
}

double operations_of(const Graph& steps) {
    double total = 0;
    for (const Node& step : steps.nodes) {
        total += step.op ? cost_of(*step.op, steps.input_types(step), step.type).operations : 0;
    }
    return total;
}

}  // namespace

OpTraits traits_of(const Op& op) {
    return std::visit([](const auto& specific) { return traits(specific); }, op);
}

bool takes_epilogue(const Op& op, DType input, DType output) {
    const auto takes = [&]<class Specific>(const Specific&) {
        return one_of<Specific, Unary, Binary, GroupNorm>
                   ? widened(output) == DType::f32
                   : one_of<Specific, MatMul, BlockMatMul, Conv> && has_tiled_product(input);
    };
    return std::visit(takes, op);
}

bool aliases_input(const Op& op, const Shape& input) {
    const auto* transpose = std::get_if<Transpose>(&op);
    return transpose != nullptr ? transpose->keeps_order(input)
                                : std::holds_alternative<Reshape>(op);
}

std::optional<int64_t> checked_length(const Op& op, const Shape& input) {
    if (std::holds_alternative<UpdateRows>(op)) {
        return input[2];
    }
    const auto* gather = std::get_if<Gather>(&op);
    return gather != nullptr && gather->checked ? std::optional(input[gather->axis]) : std::nullopt;
}

std::optional<ChannelsLastForm> channels_last_form(const Op& any, TensorTypes inputs, int rank) {
    using Form = std::optional<ChannelsLastForm>;
    if (rank < 3) {
        return std::nullopt;
    }
    const Transpose to_last{to_channels_last(rank)};
    const auto moved = [&](int axis) { return static_cast<int>(to_channels_first(rank)[axis]); };
    const auto spatial = [](auto op, bool is_preferred) -> Form {
        const Layout before = std::exchange(op.options.layout, Layout::channels_last);
        return before == Layout::channels_last ? Form()
                                               : Form(ChannelsLastForm{op, 1, is_preferred});
    };
    const Overloaded form{
        [&](const Conv& op) { return spatial(op, true); },
        // Windows that are a pixel apart fill vectors in either layout.
        [&](const Pool& op) { return spatial(op, op.geometry(inputs).x.stride > 1); },
        [&](const Concat& op) { return Form(ChannelsLastForm{Concat{moved(op.axis)}}); },
        [&](const Resample& op) { return Form(ChannelsLastForm{Resample{moved(op.axis)}, 1}); },
        [&](const Gather& op) {
            return inputs[1].shape.rank() == 1
                       ? Form(ChannelsLastForm{Gather{moved(op.axis), op.elementwise, op.checked},
                                               1})
                       : Form();
        },
        [&](const Pad& op) {
            return Form(ChannelsLastForm{
                Pad{to_last.permute(op.before), to_last.permute(op.after), op.mode}});
        },
        [&](const Slice& op) {
            return Form(ChannelsLastForm{Slice{
                to_last.permute(op.starts), to_last.permute(op.steps), to_last.permute(op.shape)}});
        },
        [&](const Reduce& op) {
            const int count = op.last - op.first;
            if (op.first < 2 && count > 1) {
                return Form();  // The axes would no longer be neighbours.
            }
            return Form(
                ChannelsLastForm{Reduce{op.kind, moved(op.first), moved(op.first) + count}});
        },
        [&](const auto&) {
            return traits_of(any).is_elementwise ? Form(ChannelsLastForm{any}) : Form();
        }};
    return std::visit(form, any);
}

Cost cost_of(const Op& any, TensorTypes inputs, const TensorType& output) {
    if (const auto* update = std::get_if<UpdateRows>(&any)) {
        const TensorType rows{output.dtype, update->rows(inputs).shape};
        return {0, 2 * static_cast<double>(rows.bytes())};
    }
    const auto outputs = static_cast<double>(output.shape.count());
    const Overloaded for_each_output{
        [&](const Conv& op) { return 2 * gemm_k_of(op.geometry(inputs)); },
        [&](const ConvPair& op) {
            const SlidingWindow s = op.depthwise.geometry(ConvPair::depthwise_inputs(inputs));
            return 2 * (gemm_k_of(s) + inputs[0].shape[-1] * s.y.stride * s.x.stride);
        },
        [&](const MatMul&) { return 2 * inputs[0].shape[-1]; },
        [&](const BlockMatMul&) { return 2 * inputs[0].shape[-1]; },
        [&](const Projection& op) { return (op.gate ? 4 : 2) * inputs[0].shape[-1]; },
        [&](const Pool& op) { return Shape(op.options.kernel).count(); },
        [&](const Reduce& op) { return op.geometry(inputs[0].shape).length; },
        [&](const Resample&) { return 2 * inputs[1].shape[1]; },
        [&](const ArgBest& op) { return op.taps; },
        [&](const Recurrent& op) { return 2 * op.gates() * output.shape[-1]; },
        [&](const Fft&) -> int64_t { return 5 * std::bit_width<size_t>(output.shape[-2]) / 2; },
        [&](const Attention& op) {
            const AttentionGeometry g = op.geometry(inputs);
            return 2 * g.keys * (g.head_dim + g.value_dim) / g.value_dim;
        },
        []<class Other>(const Other&) -> int64_t {
            return Rearrangement<Other> || one_of<Other, Gather> ? 0 : 1;
        }};
    Cost cost{outputs * static_cast<double>(std::visit(for_each_output, any)),
              static_cast<double>(output.bytes())};
    if (const auto* fused = std::get_if<Fused>(&any)) {
        cost.operations = operations_of(*fused->steps);
    }
    for (const TensorType& input : inputs) {
        // A Gather reads only what it takes.
        const bool partly = std::holds_alternative<Gather>(any) && &input == &inputs[0];
        cost.bytes += static_cast<double>((partly ? output : input).bytes());
    }
    return cost;
}

}  // namespace tandem
