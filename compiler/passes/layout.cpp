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
    const std::optional<ChannelsLastForm> form = channels_last_form(*rewriter.node.op, types, rank);
    if (!form || !(form->is_preferred || std::ranges::any_of(rewriter.inputs, was_channels_last))) {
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
