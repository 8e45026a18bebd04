#include <algorithm>

#include "functions/axes.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

/// The channels-last images that rows of [images, groups, the rest] were made from.
std::optional<Tensor> images_in(const Rewriter& rewriter, const Tensor& rows) {
    const auto reshaped = rewriter.produced_by<Reshape>(rows);
    const Tensor& first = reshaped ? reshaped->inputs[0] : rows;
    const auto moved = rewriter.produced_by<Transpose>(first);
    const Shape& shape = first.shape();
    const bool fits = moved && shape.rank() >= 3 && shape.count() > 0 &&
                      moved->op.axes == to_channels_first(shape.rank()) &&
                      rows.shape().rank() == 3 && rows.shape()[0] == shape[0] &&
                      shape[1] % rows.shape()[1] == 0;
    return fits ? std::optional(moved->inputs[0]) : std::nullopt;
}

Tensor as_rows(const Tensor& images, const Shape& rows) {
    return reshape(dispatch(Transpose{to_channels_first(images.shape().rank())}, {images}), rows);
}

/// PyTorch exports a group norm as an instance norm of such rows, whose own scale and bias are
/// ones and zeros.
std::optional<Tensor> with_group_parameter(const Rewriter& rewriter, BinaryKind kind) {
    const Tensor& rows = rewriter.inputs[0];
    const Tensor& values = rewriter.inputs[1];
    const std::optional<Tensor> images = images_in(rewriter, rows);
    if (!images || is_traced(values) || rows.type() != rewriter.node.type ||
        values.shape().rank() > 3 || with_rank(values.shape(), 3) != Shape{1, rows.shape()[1], 1}) {
        return std::nullopt;
    }
    const auto is_identity = [&](float value) {
        return value == (kind == BinaryKind::add ? 0 : 1);
    };
    if (rewriter.produced_by<GroupNorm>(*images) &&
        std::ranges::all_of(as(values, DType::f32).to_vector<float>(), is_identity)) {
        return rows;
    }
    const Tensor per_channel = repeat(flattened(values), 0, images->shape()[-1] / rows.shape()[1]);
    return as_rows(dispatch(Binary{kind}, {*images, per_channel}), rows.shape());
}

/// A reshape of channels-last images whose channels alone have been shuffled on their way to the
/// front. They are shuffled where they are instead.
std::optional<Tensor> shuffled_channels_last(const Rewriter& rewriter) {
    const Shape& shape = rewriter.node.type.shape;
    const auto moved = rewriter.produced_only_by<Transpose>(rewriter.inputs[0]);
    if (!moved || shape.rank() < 4 || moved->op.axes.rank() != shape.rank() + 1) {
        return std::nullopt;
    }
    // The source is [batch, pixels..., groups, width], which becomes [batch, width, groups,
    // pixels...].
    const int rank = shape.rank();
    const Shape pixels = axes_from(shape, 2);
    const Shape source =
        joined({{shape[0]}, pixels, axes_from(moved->inputs[0].shape(), rank - 1)});
    if (moved->inputs[0].shape() != source ||
        moved->op.axes != joined({{0, rank, rank - 1}, PerAxis(axis_range(1, rank - 1))})) {
        return std::nullopt;
    }
    const Tensor images =
        reshape(move_axis(moved->inputs[0], -1, -2), joined({{shape[0]}, pixels, {shape[1]}}));
    return dispatch(Transpose{to_channels_first(rank)}, {images});
}

/// Whether a value is a matmul's, perhaps with a bias. Its last axis need not be channels at all.
bool is_from_matmul(const Rewriter& rewriter, const Tensor& value) {
    return rewriter.produced_by<MatMul>(value) ||
           std::ranges::any_of(
               rewriter.operands_of(value, BinaryKind::add), [&](const auto& terms) {
                   return !is_traced(terms[1]) && rewriter.produced_by<MatMul>(terms[0]);
               });
}

}  // namespace

std::optional<Tensor> norm_channels_last(const Rewriter& rewriter) {
    if (const auto* binary = rewriter.node.as<Binary>();
        binary && (binary->kind == BinaryKind::add || binary->kind == BinaryKind::multiply)) {
        return with_group_parameter(rewriter, binary->kind);
    }
    const auto* norm = rewriter.node.as<Norm>();
    const std::optional<Tensor> images = norm && norm->centred && rewriter.inputs.size() == 1
                                             ? images_in(rewriter, rewriter.inputs[0])
                                             : std::nullopt;
    if (!images) {
        return std::nullopt;
    }
    const Shape& rows = rewriter.node.type.shape;
    return as_rows(dispatch(GroupNorm{rows[1], norm->epsilon}, {*images}), rows);
}

std::optional<Tensor> shuffle_channels_last(const Rewriter& rewriter) {
    return rewriter.node.as<Reshape>() != nullptr ? shuffled_channels_last(rewriter) : std::nullopt;
}

std::optional<Tensor> transpose_before_enlarging(const Rewriter& rewriter) {
    const auto* transpose = rewriter.node.as<Transpose>();
    const auto resampled = transpose != nullptr
                               ? rewriter.produced_only_by<Resample>(rewriter.inputs[0])
                               : std::nullopt;
    if (!resampled || resampled->inputs[0].shape().count() >= rewriter.node.type.shape.count()) {
        return std::nullopt;
    }
    const auto axis =
        std::ranges::find(transpose->axes, resampled->op.axis) - transpose->axes.begin();
    std::vector<Tensor> inputs = resampled->inputs;
    inputs[0] = dispatch(*transpose, {inputs[0]});
    return dispatch(Resample{static_cast<int>(axis)}, inputs);
}

std::optional<Tensor> pad_channels(const Rewriter& rewriter) {
    const auto* conv = rewriter.node.as<Conv>();
    const Tensor& images = rewriter.inputs[0];
    if (conv == nullptr || conv->options.layout != Layout::channels_last ||
        conv->options.groups != 1 || images.shape()[-1] % 4 != 3 || is_traced(rewriter.inputs[1]) ||
        !rewriter.produced_only_by<Transpose>(images)) {
        return std::nullopt;
    }
    Conv op = *conv;
    Tensor weights = pad_axis(rewriter.inputs[1], 1, 0, 1);
    if (is_integer(images.dtype()) && images.shape().rank() == 4) {
        const SlidingWindow window = op.geometry(
            std::array{images.type(), rewriter.inputs[1].type(), rewriter.inputs[2].type()});
        const SlidingAxis& x = window.x;
        const int64_t before = round_up(x.pad_start, x.stride) - x.pad_start;
        const int64_t after = round_up(x.kernel + before, x.stride) - x.kernel - before;
        if (x.dilation == 1 && x.stride == 2) {
            weights = pad_axis(weights, -1, before, after);
            op.options.auto_pad = AutoPad::none;
            op.options.pads = {window.y.pad_start, x.pad_start + before, window.y.pad_end,
                               x.pad_end + after};
        }
    }
    return dispatch(op, {pad_axis(images, -1, 0, 1), weights, rewriter.inputs[2]});
}

std::optional<Tensor> choose_layout(const Rewriter& rewriter) {
    const int rank = rewriter.node.type.shape.rank();
    std::vector<TensorType> types;
    for (const Tensor& input : rewriter.inputs) {
        types.push_back(input.type());
    }
    const auto was_channels_last = [&](const Tensor& input) {
        const auto match = rewriter.produced_by<Transpose>(input);
        return match && match->op.axes == to_channels_first(rank);
    };
    const auto needs_transposing = [&](const Tensor& input) {
        return is_traced(input) && input.shape() == rewriter.node.type.shape &&
               !was_channels_last(input);
    };
    // Between two layouts of a sequence, that of a convolution is the likelier to be wanted again.
    const auto leads = [&](const Tensor& input) {
        return was_channels_last(input) &&
               (rank > 3 || std::ranges::none_of(rewriter.inputs, needs_transposing) ||
                !is_from_matmul(rewriter, rewriter.produced_by<Transpose>(input)->inputs[0]));
    };
    const std::optional<ChannelsLastForm> form = channels_last_form(*rewriter.node.op, types, rank);
    if (!form || !(form->is_preferred || std::ranges::any_of(rewriter.inputs, leads))) {
        return std::nullopt;
    }
    std::vector<Tensor> inputs = rewriter.inputs;
    for (Tensor& input :
         std::span(inputs).first(std::min(form->transposed_inputs, inputs.size()))) {
        input = dispatch(Transpose{to_channels_last(rank)},
                         {reshape(input, with_rank(input.shape(), rank))});
    }
    return dispatch(Transpose{to_channels_first(rank)}, {dispatch(form->op, inputs)});
}

}  // namespace tandem
