#include <algorithm>

#include "passes/passes.hpp"

namespace tandem {
namespace {

/// The same operator for channels-last tensors of a rank, if it has such a form.
std::optional<Op> for_channels_last(const Site& site, int rank) {
    using Result = std::optional<Op>;
    const Transpose to_last{to_channels_last(rank)};
    const PerAxis new_axis = to_channels_first(rank);
    const Overloaded convert{
        [](const Elementwise auto& same) -> Result { return same; },
        [&](Concat concat) -> Result { return Concat{static_cast<int>(new_axis[concat.axis])}; },
        [&](Resample resample) -> Result {
            return Resample{static_cast<int>(new_axis[resample.axis])};
        },
        [&](Gather gather) -> Result {
            gather.axis = static_cast<int>(new_axis[gather.axis]);
            return site.inputs[1].shape().rank() == 1 ? Result(gather) : std::nullopt;
        },
        [&](const Pad& pad) -> Result {
            return Pad{to_last.permute(pad.before), to_last.permute(pad.after), pad.mode};
        },
        [&](const Slice& slice) -> Result {
            return Slice{to_last.permute(slice.starts), to_last.permute(slice.steps),
                         to_last.permute(slice.shape)};
        },
        [&](const Reduce& reduce) -> Result {
            const int count = reduce.last - reduce.first;
            if (reduce.first < 2 && count > 1) {
                return std::nullopt;  // The axes would no longer be neighbours.
            }
            const auto first = static_cast<int>(new_axis[reduce.first]);
            return Reduce{reduce.kind, first, first + count};
        },
        []<class Other>(const Other&) -> Result
            requires(!Elementwise<Other>)
        { return std::nullopt; }};
    return std::visit(convert, *site.node.op);
}

bool has_channels_last_input(const Site& site, int rank) {
    return std::ranges::any_of(site.inputs, [&](const Tensor& input) {
        const auto made = site.made_by<Transpose>(input);
        return made && made->op.axes == to_channels_first(rank);
    });
}

/// Runs `op` with the first `converted` inputs channels-last, and gives the result channels-first.
Tensor run_channels_last(const Site& site, const Op& op, size_t converted) {
    const int rank = site.node.type.shape.rank();
    std::vector<Tensor> inputs = site.inputs;
    for (Tensor& input : std::span(inputs).first(converted)) {
        input = dispatch(Transpose{to_channels_last(rank)},
                         {reshape(input, with_rank(input.shape(), rank))});
    }
    return dispatch(Transpose{to_channels_first(rank)}, {dispatch(op, inputs)});
}

template <class Spatial>
std::optional<Tensor> convert_spatial(const Site& site, Spatial op) {
    if (op.options.layout == Layout::channels_last) {
        return std::nullopt;
    }
    op.options.layout = Layout::channels_last;
    return run_channels_last(site, op, 1);
}

}  // namespace

std::optional<Tensor> choose_layout(const Site& site) {
    if (const auto* conv = site.node.as<Conv>()) {
        return convert_spatial(site, *conv);
    }
    if (const auto* pool = site.node.as<Pool>()) {
        return convert_spatial(site, *pool);
    }
    const int rank = site.node.type.shape.rank();
    if (rank >= 3 && has_channels_last_input(site, rank)) {
        if (const std::optional<Op> op = for_channels_last(site, rank)) {
            const bool indexed = site.node.as<Gather>() || site.node.as<Resample>();
            return run_channels_last(site, *op, indexed ? 1 : site.inputs.size());
        }
    }
    return std::nullopt;
}

}  // namespace tandem
