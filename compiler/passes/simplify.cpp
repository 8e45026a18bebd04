#include <algorithm>

#include "functions/axes.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

/// Axes that are neighbours both before and after a transposition. Axes of extent 1 do not count.
struct AxisRun {
    int source;
    int64_t count;
};

std::vector<AxisRun> runs_of(const Transpose& op, const Shape& input) {
    std::vector<AxisRun> runs;
    int last = 0;
    for (const int64_t each : op.axes) {
        const auto axis = static_cast<int>(each);
        if (input[axis] == 1) {
            continue;
        }
        if (!runs.empty() && last < axis && count_between(input, last + 1, axis) == 1) {
            runs.back().count *= input[axis];
        } else {
            runs.push_back({axis, input[axis]});
        }
        last = axis;
    }
    return runs;
}

/// The transposition that gives a shape from a reshape of the input, if each run splits into whole
/// axes of that shape.
std::optional<Transpose> after_reshape(const Transpose& op, const Shape& input,
                                       const Shape& shape) {
    std::vector<std::pair<int, int>> by_source;
    std::vector<int> places;
    int axis = 0;
    for (const AxisRun& run : runs_of(op, input)) {
        for (int64_t left = run.count; left > 1; left /= shape[axis++]) {
            if (left % shape[axis] != 0) {
                return std::nullopt;
            }
            if (shape[axis] > 1) {
                by_source.emplace_back(run.source, axis);
                places.push_back(axis);
            }
        }
    }
    std::ranges::sort(by_source);
    Transpose result{axis_range(0, shape.rank())};
    for (size_t i = 0; i < places.size(); ++i) {
        result.axes[by_source[i].second] = places[i];
    }
    return result;
}

/// Elementwise operators broadcast by themselves, so an expansion can wait until after them.
std::optional<Tensor> expand_late(const Rewriter& rewriter) {
    std::vector<Tensor> inputs = rewriter.inputs;
    bool found = false;
    for (Tensor& input : inputs) {
        if (const auto expand = rewriter.produced_by<Expand>(input)) {
            input = expand->inputs[0];
            found = true;
        }
    }
    return found ? std::optional(
                       broadcast_to(dispatch(*rewriter.node.op, inputs), rewriter.node.type.shape))
                 : std::nullopt;
}

std::optional<Tensor> without_factor_of_one(const Rewriter& rewriter, BinaryKind kind) {
    for (const size_t side : {0, 1}) {
        const bool scales =
            kind == BinaryKind::multiply || (kind == BinaryKind::divide && side == 0);
        if (scales && rewriter.inputs[side].type() == rewriter.node.type &&
            number_in(rewriter.inputs[1 - side]) == 1.0) {
            return rewriter.inputs[side];
        }
    }
    return std::nullopt;
}

/// The integers that a value was dequantised from, as the node would quantise it again. Steps
/// between that only move values, or take the greatest, are done on the integers.
std::optional<Tensor> still_quantized(const Rewriter& rewriter, const Tensor& value, int depth) {
    if (const auto match = rewriter.produced_by<Dequantize>(value)) {
        const auto same = [&](size_t i) {
            return number_in(match->inputs[i]) &&
                   number_in(match->inputs[i]) == number_in(rewriter.inputs[i]);
        };
        const bool undoes =
            match->inputs[0].type() == TensorType{rewriter.node.type.dtype, value.shape()} &&
            size_of(rewriter.node.type.dtype) <= 2;
        return undoes && same(1) && same(2) && number_in(rewriter.inputs[1]) > 0.0
                   ? std::optional(match->inputs[0])
                   : std::nullopt;
    }
    const Node* node = rewriter.tracer.producer(value);
    if (node == nullptr || depth == 0 || !traits_of(*node->op).commutes_with_quantize) {
        return std::nullopt;
    }
    const std::optional<Tensor> integers =
        still_quantized(rewriter, rewriter.tracer.inputs_of(*node)[0], depth - 1);
    return integers ? std::optional(dispatch(*node->op, {*integers})) : std::nullopt;
}

std::optional<Tensor> transposed_operand(const Rewriter& rewriter, const MatMul& op) {
    const auto match = rewriter.produced_by<Transpose>(rewriter.inputs[1]);
    if (!match) {
        return std::nullopt;
    }
    PerAxis rest = match->op.axes;
    std::swap(rest[-1], rest[-2]);
    if (!std::is_sorted(rest.begin(), rest.end())) {
        return std::nullopt;
    }
    std::vector<Tensor> inputs = rewriter.inputs;
    inputs[1] = match->inputs[0];
    return dispatch(MatMul{!op.transpose_b}, inputs);
}

std::optional<Tensor> one_slice(const Rewriter& rewriter, Slice op) {
    const auto earlier = rewriter.produced_by<Slice>(rewriter.inputs[0]);
    if (!earlier) {
        return std::nullopt;
    }
    for (int axis = 0; axis < op.shape.rank(); ++axis) {
        op.starts[axis] = earlier->op.starts[axis] + op.starts[axis] * earlier->op.steps[axis];
        op.steps[axis] = op.shape[axis] > 1 ? op.steps[axis] * earlier->op.steps[axis] : 1;
    }
    return dispatch(op, earlier->inputs);
}

}  // namespace

Tensor reshape_early(const Rewriter& rewriter, const Tensor& x, const Shape& shape) {
    const auto match = shape.count() > 0 ? rewriter.produced_only_by<Transpose>(x) : std::nullopt;
    const auto later =
        match ? after_reshape(match->op, match->inputs[0].shape(), shape) : std::nullopt;
    if (!later) {
        return reshape(x, shape);
    }
    Shape source = shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
        source[static_cast<int>(later->axes[axis])] = shape[axis];
    }
    return dispatch(*later, {reshape(match->inputs[0], source)});
}

std::optional<Tensor> simplify(const Rewriter& rewriter) {
    using Result = std::optional<Tensor>;
    const Overloaded rule{
        [&](const Reshape& op) -> Result {
            return reshape_early(rewriter, rewriter.inputs[0], op.shape);
        },
        [&](const Transpose& op) {
            // One that moves the last axis is kept, since the layout pass follows the channels by
            // it.
            const bool renames = op.axes.rank() > 0 && op.axes[-1] == op.axes.rank() - 1 &&
                                 op.keeps_order(rewriter.inputs[0].shape()) &&
                                 !rewriter.produced_by<Transpose>(rewriter.inputs[0]);
            return renames ? Result(reshape(rewriter.inputs[0], rewriter.node.type.shape))
                           : std::nullopt;
        },
        [&](const MatMul& op) { return transposed_operand(rewriter, op); },
        [&](const Slice& op) { return one_slice(rewriter, op); },
        [&](const Concat&) -> Result {
            const auto whole =
                std::ranges::find(rewriter.inputs, rewriter.node.type, &Tensor::type);
            return whole != rewriter.inputs.end() ? Result(*whole) : std::nullopt;
        },
        [&](const Binary& op) {
            const Result same = without_factor_of_one(rewriter, op.kind);
            return same ? same : expand_late(rewriter);
        },
        [&](const Unary& op) {
            const auto compared = op.kind == UnaryKind::bitwise_not
                                      ? rewriter.produced_only_by<Binary>(rewriter.inputs[0])
                                      : std::nullopt;
            return compared && compared->op.kind == BinaryKind::equal
                       ? not_equal(compared->inputs[0], compared->inputs[1])
                       : expand_late(rewriter);
        },
        [&](const Quantize&) {
            return rewriter.inputs[0].shape() == rewriter.node.type.shape
                       ? still_quantized(rewriter, rewriter.inputs[0], 3)
                       : std::nullopt;
        },
        [&](const auto&) {
            return traits_of(*rewriter.node.op).is_elementwise ? expand_late(rewriter)
                                                               : std::nullopt;
        }};
    return std::visit(rule, *rewriter.node.op);
}

}  // namespace tandem
