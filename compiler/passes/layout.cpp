#include <algorithm>

#include "passes/passes.hpp"

namespace tandem {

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
