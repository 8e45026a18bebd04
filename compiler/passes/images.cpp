// What comes before and after a resize becomes part of its kernel.
#include <cmath>

#include "functions/axes.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

using imaging::Resize;

template <class Kind>
std::optional<Match<Kind>> image_step(const Rewriter& rewriter, const Tensor& value) {
    const auto match = rewriter.produced_only_by<ImageOp>(value);
    const Kind* op = match ? std::get_if<Kind>(&match->op.kind) : nullptr;
    return op != nullptr ? std::optional(Match<Kind>{*op, match->inputs}) : std::nullopt;
}

/// A Resize that gives a value, which may have lost its batch axis.
std::optional<Match<Resize>> scale_behind(const Rewriter& rewriter, const Tensor& value) {
    const auto reshaped = rewriter.produced_only_by<Reshape>(value);
    const bool renames = reshaped && value.shape().rank() == 3 &&
                         reshaped->inputs[0].shape() == with_rank(value.shape(), 4);
    return image_step<Resize>(rewriter, renames ? reshaped->inputs[0] : value);
}

/// A Resize reads a frame from before its colours were converted, or its rows cut short.
std::optional<Tensor> read_earlier(const Rewriter& rewriter, Resize op) {
    Tensor frame = rewriter.inputs[0];
    const auto recolor = image_step<imaging::ConvertColor>(rewriter, frame);
    if (recolor && op.color.from == op.color.to && frame.shape()[3] == channels_of(op.color.to)) {
        op.color = recolor->op;
        frame = recolor->inputs[0];
    }
    const auto reshaped = rewriter.produced_only_by<Reshape>(frame);
    const auto cut =
        reshaped ? rewriter.produced_only_by<Slice>(reshaped->inputs[0]) : std::nullopt;
    if (cut && cut->op.starts == PerAxis{0, 0} && cut->op.steps == PerAxis{1, 1} &&
        frame.shape()[0] == 1 && cut->op.shape[0] == frame.shape()[1] &&
        cut->inputs[0].shape()[0] == frame.shape()[1] &&
        imaging::is_within_limits({frame.shape()[1], cut->inputs[0].shape()[1]})) {
        frame = reshape(cut->inputs[0], joined({{1}, cut->inputs[0].shape(), {1}}));
    }
    return same_value(frame, rewriter.inputs[0]) ? std::nullopt
                                                 : std::optional(dispatch(ImageOp{op}, {frame}));
}

bool take_crop(Resize& op, const Slice& slice) {
    const int down = op.planar ? -2 : -3;
    const int channel = op.planar ? -3 : -1;
    op.origin = {op.origin.height + slice.starts[down], op.origin.width + slice.starts[down + 1]};
    op.output = {slice.shape[down], slice.shape[down + 1]};
    const auto overlaps = [&](int64_t imaging::Extent::* axis) {
        return op.output.*axis > 0 && op.origin.*axis < op.resized.*axis &&
               op.origin.*axis > -(op.output.*axis);
    };
    return slice.steps == filled(slice.steps.rank(), 1) &&
           slice.shape[channel] == channels_of(op.color.to) && overlaps(&imaging::Extent::height) &&
           overlaps(&imaging::Extent::width);
}

bool take_transposition(Resize& op, const Transpose& transpose) {
    const PerAxis in_batch = op.planar ? to_channels_last(4) : to_channels_first(4);
    const PerAxis alone{in_batch[1] - 1, in_batch[2] - 1, in_batch[3] - 1};
    op.planar = !op.planar;
    return transpose.axes == in_batch || transpose.axes == alone;
}

/// Arithmetic with one constant, or with one for each channel.
bool take_arithmetic(Resize& op, BinaryKind kind, const Tensor& operand, bool operand_first) {
    using enum BinaryKind;
    const int64_t channels = channels_of(op.color.to);
    const Shape by_channel = op.planar ? Shape{1, channels, 1, 1} : Shape{1, 1, 1, channels};
    const bool is_linear =
        kind == add || kind == multiply || (!operand_first && (kind == subtract || kind == divide));
    if (!is_linear || is_traced(operand) || operand.dtype() != DType::f32 ||
        operand.shape().rank() > 4 ||
        (operand.shape().count() != 1 && with_rank(operand.shape(), 4) != by_channel)) {
        return false;
    }
    const std::vector<float> values = operand.to_vector<float>();
    bool finite = true;
    for (int64_t c = 0; c < channels; ++c) {
        const float value = values[c % values.size()];
        // The pixel that gives exactly 0 still does, which the rounding of two constants would
        // spoil.
        const bool scales = kind == multiply || kind == divide;
        const double shift = double{op.shifts[c]} + (kind == add        ? value
                                                     : kind == subtract ? -value
                                                                        : 0);
        const double root = -shift / op.factors[c];
        const bool is_level = std::abs(root - std::round(root)) <= 0x1p-22 * std::abs(root);
        const auto scaled = [&](double x) {
            return static_cast<float>(kind == multiply ? x * value
                                      : kind == divide ? x / value
                                                       : x);
        };
        op.factors[c] = scaled(op.factors[c]);
        op.shifts[c] =
            std::abs(root) < 0x1p24 && (scales || is_level)
                ? -(static_cast<float>(is_level ? std::round(root) : root) * op.factors[c])
                : scaled(shift);
        finite = finite && std::isfinite(op.factors[c]) && std::isfinite(op.shifts[c]);
    }
    op.to_f32 = true;
    return finite;
}

std::optional<Tensor> write_later(const Rewriter& rewriter, size_t side) {
    auto match = scale_behind(rewriter, rewriter.inputs[side]);
    if (!match) {
        return std::nullopt;
    }
    Resize& op = match->op;
    const Overloaded take{
        [&](const Slice& slice) {
            return with_rank(slice.shape, 4)[0] == match->inputs[0].shape()[0] &&
                   take_crop(op, slice);
        },
        [&](const Transpose& transpose) { return take_transposition(op, transpose); },
        [&](const Cast& cast) { return op.to_f32 = cast.to == DType::f32; },
        [&](const Binary& binary) {
            return take_arithmetic(op, binary.kind, rewriter.inputs[1 - side], side == 1);
        },
        [](const auto&) { return false; }};
    if (!std::visit(take, *rewriter.node.op)) {
        return std::nullopt;
    }
    return reshape(dispatch(ImageOp{op}, match->inputs), rewriter.node.type.shape);
}

}  // namespace

std::optional<Tensor> fuse_images(const Rewriter& rewriter) {
    if (const auto* image = rewriter.node.as<ImageOp>()) {
        const auto* scale = std::get_if<Resize>(&image->kind);
        return scale != nullptr ? read_earlier(rewriter, *scale) : std::nullopt;
    }
    const std::optional<Tensor> fused = write_later(rewriter, 0);
    return fused || !rewriter.node.as<Binary>() ? fused : write_later(rewriter, 1);
}

}  // namespace tandem
