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
    std::optional<Tensor> head_factors{};
    Shape scores{};  ///< As [batch, heads, queries, keys].
    std::vector<Mask> masks{};
    int64_t mask_batch = 1;
};

/// The input of a reshape that keeps each matrix whole, or else the value itself.
Tensor before_regrouping(const Rewriter& rewriter, const Tensor& value) {
    const auto match = rewriter.produced_only_by<Reshape>(value);
    const auto matrix = [](const Tensor& x) { return axes_from(x.shape(), x.shape().rank() - 2); };
    return match && std::min(value.shape().rank(), match->inputs[0].shape().rank()) >= 2 &&
                   matrix(match->inputs[0]) == matrix(value)
               ? match->inputs[0]
               : value;
}

/// The shape in which attention takes a mask of scores that may have been regrouped, as those of
/// windows are by their images.
std::optional<Shape> mask_shape(const Shape& mask, const Shape& scores, Pattern& pattern) {
    if (std::max(mask.rank(), scores.rank()) > 5) {
        return std::nullopt;
    }
    const Shape own = with_rank(mask, 5);
    const Shape frame = with_rank(scores, 5);
    const Shape merged{own[0] * own[1], own[2], own[3], own[4]};
    const bool fits = merged[0] * merged[1] == 1 ||
                      (frame[2] == pattern.scores[1] && (own[0] == 1 || own[1] == frame[1]));
    if (!fits || (merged[0] > 1 && pattern.mask_batch > 1 && merged[0] != pattern.mask_batch)) {
        return std::nullopt;
    }
    pattern.mask_batch = std::max(pattern.mask_batch, merged[0]);
    return merged;
}

/// The scores before a constant factor for each head, which the queries can take instead.
Tensor without_head_factors(const Rewriter& rewriter, const Tensor& value, Pattern& pattern) {
    for (const auto& [scores, factors] : rewriter.operands_of(value, BinaryKind::multiply)) {
        if (!is_traced(factors) && scores.shape() == value.shape() && value.shape().rank() == 4 &&
            with_rank(factors.shape(), 4) == Shape{1, value.shape()[1], 1, 1} &&
            std::ranges::all_of(as(factors, DType::f32).to_vector<float>(), is_moderate)) {
            pattern.head_factors = factors;
            return scores;
        }
    }
    return value;
}

Tensor without_scale(const Rewriter& rewriter, Tensor value, Pattern& pattern) {
    for (;;) {
        const auto match = rewriter.produced_by<Binary>(value);
        const bool divides = match && match->op.kind == BinaryKind::divide;
        if (!match || (match->op.kind != BinaryKind::multiply && !divides)) {
            return value;
        }
        const size_t side = !divides && number_in(match->inputs[0]) ? 0 : 1;
        const std::optional<double> number = number_in(match->inputs[side]);
        if (!number || !is_moderate(*number) || match->inputs[1 - side].shape() != value.shape()) {
            return value;
        }
        pattern.scale *= divides ? 1 / *number : *number;
        value = match->inputs[1 - side];
    }
}

/// The input of a cast between f32 and a 16-bit float, or else the value itself.
Tensor before_cast(const Rewriter& rewriter, const Tensor& value) {
    const auto match = rewriter.produced_only_by<Cast>(value);
    return match && widened(match->inputs[0].dtype()) == DType::f32 &&
                   widened(value.dtype()) == DType::f32
               ? match->inputs[0]
               : value;
}

/// The x of cap tanh(x / cap), if the pattern's scale so far is that cap.
Tensor without_cap(const Rewriter& rewriter, const Tensor& value, Pattern& pattern) {
    const std::optional<Tensor> argument = rewriter.argument_of(value, UnaryKind::tanh);
    if (!argument || pattern.scale <= 0) {
        return value;
    }
    pattern.op.soft_cap = static_cast<float>(pattern.scale);
    return without_scale(rewriter, *argument, pattern);
}

/// The scores that a softmax was taken of, unless something else reads the probabilities.
std::optional<Tensor> scores_of(const Rewriter& rewriter, Tensor probabilities, Pattern& pattern) {
    int uses = 1;
    probabilities = before_regrouping(rewriter, probabilities);
    if (const auto choice = rewriter.produced_only_by<Where>(probabilities)) {
        const auto test = rewriter.operands_of(choice->inputs[0], BinaryKind::not_equal);
        probabilities = choice->inputs[2];
        if (test.empty() || !same_value(test[0][0], probabilities) ||
            !same_value(test[0][1], probabilities) || number_in(choice->inputs[1]) != 0.0) {
            return std::nullopt;
        }
        pattern.op.rule = Attention::Rule::nan_to_zero;
        uses = 3;
    }
    const Tensor wide = before_cast(rewriter, probabilities);
    const auto match = rewriter.produced_by<Softmax>(wide);
    return match && !match->op.log && rewriter.uses_of(wide) <= uses
               ? std::optional(before_cast(rewriter, match->inputs[0]))
               : std::nullopt;
}

/// Looks through masks, and then through scales, for the product of the queries and the keys.
std::optional<Match<MatMul>> product_in(const Rewriter& rewriter, const Tensor& given,
                                        Pattern& pattern, int masks_left) {
    const Tensor scores = before_regrouping(rewriter, given);
    using MaskWith = std::function<void(const Tensor&, Masking&)>;
    const auto masked = [&](const Tensor& inner, const Tensor& operand, const MaskWith& mask) {
        Pattern deeper = pattern;
        const std::optional<Shape> shape = mask_shape(operand.shape(), scores.shape(), deeper);
        const auto found = masks_left > 0 && shape && inner.shape() == scores.shape()
                               ? product_in(rewriter, inner, deeper, masks_left - 1)
                               : std::nullopt;
        if (found) {
            pattern = deeper;
            pattern.masks.emplace_back(
                [=](Masking& total) { mask(reshape(operand, *shape), total); });
        }
        return found;
    };
    for (const std::array<Tensor, 2>& terms : rewriter.operands_of(scores, BinaryKind::add)) {
        const auto expanded = rewriter.produced_by<Expand>(terms[1]);
        const auto add = [](const Tensor& term, Masking& total) {
            total.shift = total.shift ? *total.shift + widened(term) : widened(term);
        };
        if (auto found = masked(terms[0], expanded ? expanded->inputs[0] : terms[1], add)) {
            return found;
        }
    }
    const auto choice = rewriter.produced_by<Where>(scores);
    for (const size_t side : {1, 2}) {
        if (choice && number_in(choice->inputs[side])) {
            const auto replace = [fill = choice->inputs[side], side](const Tensor& test,
                                                                     Masking& total) {
                const Tensor kept = side == 1 ? ~test : test;
                total.shift = where(kept, total.shift ? Operand(*total.shift) : 0,
                                    reshape(widened(fill), {}));
                total.kept = total.kept ? *total.kept & kept : kept;
            };
            return masked(choice->inputs[3 - side], choice->inputs[0], replace);
        }
    }
    Pattern scaled = pattern;
    const Tensor unscaled = without_cap(rewriter, without_scale(rewriter, scores, scaled), scaled);
    const auto found =
        rewriter.produced_only_by<MatMul>(without_head_factors(rewriter, unscaled, scaled));
    pattern = found ? scaled : pattern;
    return found;
}

/// The heads that were each repeated to make these.
Tensor shared_heads(const Rewriter& rewriter, const Tensor& heads) {
    const auto merged = rewriter.produced_by<Reshape>(heads);
    const auto expanded = merged ? rewriter.produced_by<Expand>(merged->inputs[0]) : std::nullopt;
    if (!expanded || expanded->inputs[0].shape().rank() != 5) {
        return heads;
    }
    const Shape& s = heads.shape();
    const Shape& source = expanded->inputs[0].shape();
    const bool repeats = source == Shape{s[0], source[1], 1, s[2], s[3]} &&
                         expanded->op.shape == Shape{s[0], source[1], s[1] / source[1], s[2], s[3]};
    return repeats ? reshape_early(rewriter, expanded->inputs[0], {s[0], source[1], s[2], s[3]})
                   : heads;
}

/// Has attention read each head of keys and values once, where both were repeated alike.
void share_heads(const Rewriter& rewriter, std::vector<Tensor>& inputs) {
    const std::array shared{shared_heads(rewriter, inputs[1]), shared_heads(rewriter, inputs[2])};
    if (shared[0].shape()[1] == shared[1].shape()[1]) {
        std::ranges::copy(shared, inputs.begin() + 1);
    }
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

std::optional<Tensor> as_attention(const Rewriter& rewriter, const Tensor& probabilities) {
    Pattern pattern{.scores = with_rank(probabilities.shape(), 4)};
    const std::optional<Tensor> scores = scores_of(rewriter, probabilities, pattern);
    const auto product = scores ? product_in(rewriter, *scores, pattern, 3) : std::nullopt;
    if (!product) {
        return std::nullopt;
    }
    const Shape& shape = rewriter.node.type.shape;
    const auto with_depth_last = [](const Tensor& x, bool is_last) {
        return is_last ? x : move_axis(x, -1, -2);
    };
    std::vector<Tensor> inputs{
        without_scale(rewriter, product->inputs[0], pattern),
        with_depth_last(without_scale(rewriter, product->inputs[1], pattern),
                        product->op.transpose_b),
        with_depth_last(rewriter.inputs[1], !rewriter.node.as<MatMul>()->transpose_b)};
    for (Tensor& input : inputs) {
        const Shape& own = input.shape();
        if (own.rank() != shape.rank() || own.count() == 0 ||
            input.dtype() != rewriter.node.type.dtype ||
            axes_between(own, 0, own.rank() - 2) != axes_between(shape, 0, own.rank() - 2)) {
            return std::nullopt;
        }
        input = own.rank() == 4 ? input : reshape_early(rewriter, input, with_rank(own, 4));
    }
    // Across channels, the heads are as long as the image and the scores are few. Products with
    // split-K are then much quicker.
    constexpr int64_t longest_head = 512;
    const int64_t keys = inputs[1].shape()[2];
    if (std::max(inputs[1].shape()[3], inputs[2].shape()[3]) > std::max(longest_head, keys)) {
        return std::nullopt;
    }
    if (pattern.head_factors) {
        inputs[0] = inputs[0] * as(*pattern.head_factors, inputs[0].dtype());
    }
    share_heads(rewriter, inputs);
    append_masks(pattern.masks, keys, inputs);
    pattern.op.scale = static_cast<float>(pattern.scale);
    return reshape(dispatch(pattern.op, inputs), shape);
}

/// Some whole rows of the probabilities may be replaced by zeros, which still meet the values.
std::optional<Tensor> as_guarded_attention(const Rewriter& rewriter) {
    const auto guard = rewriter.produced_only_by<Where>(rewriter.inputs[0]);
    if (!guard || with_rank(guard->inputs[0].shape(), 4)[3] != 1 ||
        number_in(guard->inputs[1]) != 0.0 ||
        guard->inputs[2].shape() != rewriter.inputs[0].shape() ||
        rewriter.node.as<MatMul>()->transpose_b) {
        return as_attention(rewriter, rewriter.inputs[0]);
    }
    const std::optional<Tensor> y = as_attention(rewriter, guard->inputs[2]);
    return y ? std::optional(where(guard->inputs[0], sum(rewriter.inputs[1] * 0, {-2}, true), *y))
             : as_attention(rewriter, rewriter.inputs[0]);
}

/// A transposition of the output, perhaps after a reshape that adds or drops a batch of one.
std::optional<Tensor> with_tokens_first(const Rewriter& rewriter, const Transpose& op) {
    const auto reshaped = rewriter.produced_only_by<Reshape>(rewriter.inputs[0]);
    const Tensor heads = reshaped ? reshaped->inputs[0] : rewriter.inputs[0];
    auto match = rewriter.produced_only_by<Attention>(heads);
    // It pays if the heads end up just before head_dim. What is left is then at most a swap of
    // rows.
    const PerAxis axes = op.axes == PerAxis{1, 0, 2} ? PerAxis(heads_and_tokens) : op.axes;
    const bool swaps = axes.rank() == 4 && axes[2] == 1 && axes[3] == 3;
    if (!match || !swaps || match->op.tokens_first ||
        with_rank(rewriter.inputs[0].shape(), 4) != heads.shape()) {
        return std::nullopt;
    }
    match->op.tokens_first = true;
    rewriter.tracer.set_name(rewriter.tracer.producer(heads)->name);
    const Tensor tokens = dispatch(match->op, match->inputs);
    return reshape(axes[0] == 0 ? tokens : transpose(tokens, {1, 0, 2, 3}),
                   rewriter.node.type.shape);
}

}  // namespace

std::optional<Tensor> recognise_attention(const Rewriter& rewriter) {
    if (const auto* transposition = rewriter.node.as<Transpose>()) {
        return with_tokens_first(rewriter, *transposition);
    }
    if (const auto* op = rewriter.node.as<Attention>();
        op != nullptr && !op->views[1] && !op->views[2] && rewriter.inputs[1].shape().count() > 0) {
        std::vector<Tensor> inputs = rewriter.inputs;
        share_heads(rewriter, inputs);
        return dispatch(*op, inputs);
    }
    const bool possible = rewriter.node.as<MatMul>() != nullptr &&
                          widened(rewriter.node.type.dtype) == DType::f32 &&
                          rewriter.node.type.shape.rank() <= 4;
    return possible ? as_guarded_attention(rewriter) : std::nullopt;
}

}  // namespace tandem
