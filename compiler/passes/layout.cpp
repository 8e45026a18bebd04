#include <algorithm>

#include "passes/passes.hpp"

namespace tandem {

std::optional<Tensor> choose_layout(const Site& site) {
    const int rank = site.node.type.shape.rank();
    std::vector<TensorType> types;
    for (const Tensor& input : site.inputs) {
        types.push_back(input.type());
    }
    const auto was_channels_last = [&](const Tensor& input) {
        const auto made = site.made_by<Transpose>(input);
        return made && made->op.axes == to_channels_first(rank);
    };
    const std::optional<ChannelsLastForm> form = channels_last_form(*site.node.op, types, rank);
    if (!form || !(form->is_preferred || std::ranges::any_of(site.inputs, was_channels_last))) {
        return std::nullopt;
    }
    std::vector<Tensor> inputs = site.inputs;
    for (Tensor& input :
         std::span(inputs).first(std::min(form->transposed_inputs, inputs.size()))) {
        input = dispatch(Transpose{to_channels_last(rank)},
                         {reshape(input, with_rank(input.shape(), rank))});
    }
    return dispatch(Transpose{to_channels_first(rank)}, {dispatch(form->op, inputs)});
}

}  // namespace tandem
