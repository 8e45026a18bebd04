#include <algorithm>
#include <cmath>

#include "functions/attention_parts.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

const Axes heads_and_tokens{0, 2, 1, 3};

/// Several masks as one: a score becomes `shift`, plus itself where it is `kept`.
struct Masking {
    std::optional<Tensor> shift;
    std::optional<Tensor> kept;  ///< None if all are.
};

/// Puts one more mask on top of those before it.
using Mask = std::function<void(Masking&)>;

/// What has been found so far, from the output backwards.
struct Pattern {
    Attention op{.scale = 1, .rule = Attention::Rule::unfused};
    double scale = 1;
    std::vector<Mask> masks;
};

Tensor without_scale(const Site& site, Tensor value, Pattern& pattern) {
    for (;;) {
        const auto made = site.made_by<Binary>(value);
        const bool divides = made && made->op.kind == BinaryKind::divide;
        if (!made || (made->op.kind != BinaryKind::multiply && !divides)) {
            return value;
        }
        const size_t side = !divides && number_in(made->inputs[0]) ? 0 : 1;
        const std::optional<double> number = number_in(made->inputs[side]);
        if (!number || !is_moderate(*number) || made->inputs[1 - side].shape() != value.shape()) {
            return value;
        }
        pattern.scale *= divides ? 1 / *number : *number;
        value = made->inputs[1 - side];
    }
}

/// The scores that a softmax was taken of, unless something else reads the probabilities.
std::optional<Tensor> scores_of(const Site& site, Tensor probabilities, Pattern& pattern) {
    int uses = 1;
    if (const auto choice = site.made_only_by<Where>(probabilities)) {
        const auto test = site.operands_of(choice->inputs[0], BinaryKind::not_equal);
        probabilities = choice->inputs[2];
        if (test.empty() || !same_value(test[0][0], probabilities) ||
            !same_value(test[0][1], probabilities) || number_in(choice->inputs[1]) != 0.0) {
            return std::nullopt;
        }
        pattern.op.rule = Attention::Rule::nan_to_zero;
        uses = 3;
    }
    const auto made = site.made_by<Softmax>(probabilities);
    return made && !made->op.log && site.uses_of(probabilities) <= uses
               ? std::optional(made->inputs[0])
               : std::nullopt;
}

/// Looks through masks, and then through scales, for the product of the queries and the keys.
std::optional<Made<MatMul>> product_in(const Site& site, const Tensor& scores, Pattern& pattern,
                                       int masks_left) {
    const auto masked = [&](const Tensor& inner, const Mask& mask) {
        const auto found = masks_left > 0 && inner.shape() == scores.shape()
                               ? product_in(site, inner, pattern, masks_left - 1)
                               : std::nullopt;
        if (found) {
            pattern.masks.push_back(mask);
        }
        return found;
    };
    for (const std::array<Tensor, 2>& terms : site.operands_of(scores, BinaryKind::add)) {
        const auto expanded = site.made_by<Expand>(terms[1]);
        const auto add = [term = expanded ? expanded->inputs[0] : terms[1]](Masking& total) {
            total.shift = total.shift ? *total.shift + widened(term) : widened(term);
        };
        if (auto found = masked(terms[0], add)) {
            return found;
        }
    }
    const auto choice = site.made_by<Where>(scores);
    for (const size_t side : {1, 2}) {
        if (choice && number_in(choice->inputs[side])) {
            return masked(choice->inputs[3 - side], [in = choice->inputs, side](Masking& total) {
                const Tensor kept = side == 1 ? ~in[0] : in[0];
                total.shift =
                    where(kept, total.shift ? Operand(*total.shift) : 0, widened(in[side]));
                total.kept = total.kept ? *total.kept & kept : kept;
            });
        }
    }
    Pattern scaled = pattern;
    const auto found = site.made_only_by<MatMul>(without_scale(site, scores, scaled));
    pattern = found ? scaled : pattern;
    return found;
}

/// The heads that were each repeated to make these.
Tensor shared_heads(const Site& site, const Tensor& heads) {
    const auto merged = site.made_by<Reshape>(heads);
    const auto expanded = merged ? site.made_by<Expand>(merged->inputs[0]) : std::nullopt;
    if (!expanded || expanded->inputs[0].shape().rank() != 5) {
        return heads;
    }
    const Shape& s = heads.shape();
    const Shape& source = expanded->inputs[0].shape();
    const bool repeats = source == Shape{s[0], source[1], 1, s[2], s[3]} &&
                         expanded->op.shape == Shape{s[0], source[1], s[1] / source[1], s[2], s[3]};
    return repeats ? reshape_early(site, expanded->inputs[0], {s[0], source[1], s[2], s[3]})
                   : heads;
}

void append_masks(const std::vector<Mask>& masks, int64_t keys, std::vector<Tensor>& inputs) {
    Masking total;
    for (const Mask& mask : masks) {
        mask(total);
    }
    if (total.shift) {
        inputs.push_back(fitted_mask(*total.shift, keys));
    }
    if (total.kept) {
        inputs.push_back(broadcast_to(*total.kept, inputs.back().shape()));
    }
}

std::optional<Tensor> as_attention(const Site& site, const Tensor& probabilities) {
    Pattern pattern;
    const std::optional<Tensor> scores = scores_of(site, probabilities, pattern);
    const auto product = scores ? product_in(site, *scores, pattern, 3) : std::nullopt;
    if (!product) {
        return std::nullopt;
    }
    const Shape& shape = site.node.type.shape;
    const auto with_depth_last = [](const Tensor& x, bool is_last) {
        return is_last ? x : move_axis(x, -1, -2);
    };
    std::vector<Tensor> inputs{
        without_scale(site, product->inputs[0], pattern),
        with_depth_last(without_scale(site, product->inputs[1], pattern), product->op.transpose_b),
        with_depth_last(site.inputs[1], !site.node.as<MatMul>()->transpose_b)};
    for (Tensor& input : inputs) {
        const Shape& own = input.shape();
        if (own.rank() != shape.rank() || own.count() == 0 ||
            axes_between(own, 0, own.rank() - 2) != axes_between(shape, 0, own.rank() - 2)) {
            return std::nullopt;
        }
        input = own.rank() == 4 ? input : reshape_early(site, input, with_rank(own, 4));
    }
    const int64_t keys = inputs[1].shape()[2];
    if (const std::array shared{shared_heads(site, inputs[1]), shared_heads(site, inputs[2])};
        shared[0].shape()[1] == shared[1].shape()[1]) {
        std::ranges::copy(shared, inputs.begin() + 1);
    }
    append_masks(pattern.masks, keys, inputs);
    pattern.op.scale = static_cast<float>(pattern.scale);
    return reshape(dispatch(pattern.op, inputs), shape);
}

/// Some whole rows of the probabilities may be replaced by zeros, which still meet the values.
std::optional<Tensor> as_guarded_attention(const Site& site) {
    const auto guard = site.made_only_by<Where>(site.inputs[0]);
    if (!guard || with_rank(guard->inputs[0].shape(), 4)[3] != 1 ||
        number_in(guard->inputs[1]) != 0.0 || guard->inputs[2].shape() != site.inputs[0].shape() ||
        site.node.as<MatMul>()->transpose_b) {
        return as_attention(site, site.inputs[0]);
    }
    const std::optional<Tensor> y = as_attention(site, guard->inputs[2]);
    return y ? std::optional(where(guard->inputs[0], sum(site.inputs[1] * 0, {-2}, true), *y))
             : as_attention(site, site.inputs[0]);
}

/// A transposition of the output, perhaps after a reshape that adds or drops a batch of one.
std::optional<Tensor> with_tokens_first(const Site& site, const Transpose& op) {
    const auto reshaped = site.made_only_by<Reshape>(site.inputs[0]);
    const Tensor heads = reshaped ? reshaped->inputs[0] : site.inputs[0];
    auto made = site.made_only_by<Attention>(heads);
    // It pays if the heads end up just before the depth. What is left is then at most a swap of
    // rows.
    const PerAxis axes = op.axes == PerAxis{1, 0, 2} ? PerAxis(heads_and_tokens) : op.axes;
    const bool swaps = axes.rank() == 4 && axes[2] == 1 && axes[3] == 3;
    if (!made || !swaps || made->op.tokens_first ||
        with_rank(site.inputs[0].shape(), 4) != heads.shape()) {
        return std::nullopt;
    }
    made->op.tokens_first = true;
    site.tracer.set_name(site.tracer.producer(heads)->name);
    const Tensor tokens = dispatch(made->op, made->inputs);
    return reshape(axes[0] == 0 ? tokens : transpose(tokens, {1, 0, 2, 3}), site.node.type.shape);
}

}  // namespace

std::optional<Tensor> recognise_attention(const Site& site) {
    if (const auto* transposition = site.node.as<Transpose>()) {
        return with_tokens_first(site, *transposition);
    }
    const bool possible = site.node.as<MatMul>() != nullptr &&
                          widened(site.node.type.dtype) == DType::f32 &&
                          site.node.type.shape.rank() <= 4;
    return possible ? as_guarded_attention(site) : std::nullopt;
}

}  // namespace tandem
