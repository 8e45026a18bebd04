#include <cmath>

#include "functions/attention_parts.hpp"
#include "functions/indexing.hpp"
#include "onnx/ops/heads.hpp"

namespace tandem::onnx {
namespace {

/// [batch, tokens, heads * head_dim] as [batch, heads, tokens, head_dim]. Four axes stay as they
/// are.
Tensor split_heads(const Tensor& x, const Call& call, std::string_view count) {
    if (x.shape().rank() == 4) {
        call.ignore(count);
        return x;
    }
    return as_heads(x, call.integer(count));
}

/// The reverse, if `like` has three axes.
Tensor join_heads(const Tensor& x, const Tensor& like) {
    return like.shape().rank() == 4 ? x : as_tokens(x);
}

float scale_for(const Call& call, const Tensor& queries) {
    return call.real("scale",
                     static_cast<float>(1 / std::sqrt(static_cast<double>(queries.shape()[-1]))));
}

Tensor scores_of(const Call& call, const Tensor& queries, const Tensor& keys) {
    return dispatch(MatMul{true}, {widened(queries), for_each_head(widened(keys), queries)}) *
           scale_for(call, queries);
}

int64_t past_keys(const Call& call) { return call.optional(4) ? call[4].shape()[2] : 0; }

/// Which keys each query may see by their positions alone, unless it sees all. It leaves out what
/// the kernel keeps to by itself.
std::optional<Tensor> visible_keys(const Call& call, int64_t queries, int64_t keys,
                                   const AttentionOptions& kept) {
    const bool causal = call.flag("is_causal") && !kept.causal;
    const Tensor positions = iota(call.host(), keys);
    std::optional<Tensor> seen;
    const auto only = [&](const Tensor& these) { seen = seen ? *seen & these : these; };
    Tensor offset = scalar_tensor(call.host(), DType::i64, past_keys(call));
    if (const std::optional<Tensor> given = call.optional(6)) {
        require(!call.optional(4), "nonpad_kv_seqlen cannot be given with past keys");
        const Tensor lengths = along(*given, 0, 4);
        if (!kept.lengths) {
            only(less(positions, lengths));
        }
        offset = lengths - queries;
    }
    const auto ahead = [&] {
        return positions - (with_axis(iota(call.host(), queries), 1) + offset);
    };
    const int64_t left = call.integer("left_window_size", -1);
    const int64_t right = call.integer("right_window_size", -1);
    require(left >= -1 && right >= -1, "a window cannot reach {} left and {} right", left, right);
    if (left >= 0 && !kept.window) {
        only(greater_equal(ahead(), -left));
    }
    if (causal || (right >= 0 && !kept.causal)) {
        only(less_equal(ahead(), causal ? 0 : right));
    }
    return seen;
}

/// All that is added to the scores, with -infinity for the keys that are not seen.
std::optional<Tensor> bias_of(const Call& call, int64_t queries, int64_t keys,
                              const AttentionOptions& kept) {
    const DType dtype = widened(call[0].dtype());
    std::optional<Tensor> bias;
    if (const std::optional<Tensor> mask = call.optional(3)) {
        bias = additive_mask(*mask, dtype);
        // A mask with too few keys hides the rest. In opset 23, one key stands for all.
        if (const Shape& shape = mask->shape();
            shape.rank() > 0 && shape[-1] < keys && (call.opset() >= 24 || shape[-1] > 1)) {
            bias = pad_axis(*bias, -1, 0, keys - shape[-1], -infinity);
        }
    }
    const std::optional<Tensor> seen = visible_keys(call, queries, keys, kept);
    return seen ? where(*seen, bias.value_or(scalar_tensor(call.host(), dtype, 0)), -infinity)
                : bias;
}

/// Attention whose scores have been worked out: they are the mask of queries and keys of zeros.
Tensor attention_by(const Tensor& scores, const Tensor& values) {
    const auto zeros_for = [&](const Tensor& x) {
        return Tensor::full(x.device(),
                            {values.dtype(), joined({axes_between(x.shape(), 0, 3), {1}})}, 0);
    };
    return attention(zeros_for(scores), zeros_for(values), values, scores);
}

Results import_attention(const Call& call) {
    const Tensor queries = split_heads(call[0], call, "q_num_heads");
    const auto with_past = [&](size_t input, size_t past) {
        const Tensor fresh = split_heads(call[input], call, "kv_num_heads");
        return call.optional(past) ? concat({call[past], fresh}, 2) : fresh;
    };
    const Tensor keys = with_past(1, 4);
    const Tensor values = with_past(2, 5);
    const float cap = call.real("softcap", 0);
    const int64_t shown = call.integer("qk_matmul_output_mode", 0);
    require(shown >= 0 && shown < 4, "qk_matmul_output_mode cannot be {}", shown);

    const bool fused = !call.wants(3);
    AttentionOptions options{
        .scale = scale_for(call, queries), .past = past_keys(call), .soft_cap = cap};
    if (const int64_t left = call.integer("left_window_size", -1); fused) {
        options.causal = call.flag("is_causal");
        options.window = options.causal && left >= 0 && left < INT32_MAX ? std::optional(left + 1)
                                                                         : std::nullopt;
        options.lengths = call.optional(6);
    }
    const std::optional<Tensor> bias = bias_of(call, queries.shape()[2], keys.shape()[2], options);
    const Tensor alike = as(values, queries.dtype());
    if (fused) {
        return std::vector{join_heads(attention(queries, keys, alike, bias, options), call[0]),
                           keys, values};
    }

    // The scores after each stage, of which the node may give one.
    std::vector<Tensor> stages{scores_of(call, queries, keys)};
    stages.push_back(cap > 0 ? tanh(stages[0] / cap) * cap : stages[0]);
    stages.push_back(bias ? behind_mask(stages[1], *bias) : stages[1]);
    stages.push_back(probabilities_of(stages[2]));
    return std::vector{join_heads(attention_by(stages[2], alike), call[0]), keys, values,
                       as(stages[shown], queries.dtype())};
}

Results import_flex_attention(const Call& call) {
    const int64_t named = call.integer("softmax_precision", 0);
    const DType dtype = named != 0 ? dtype_from(named) : widened(call[0].dtype());
    const auto modified = [&](std::string_view name, const Tensor& x) {
        const Values results =
            call.attribute(name) != nullptr ? call.run(name, {{x}}) : Values{{x}};
        require(results.size() == 1 && tensor_in(results[0]).type() == x.type(),
                "{} must give one tensor like its input", name);
        return tensor_in(results[0]);
    };
    const Tensor scores = modified("score_mod", as(scores_of(call, call[0], call[1]), dtype));
    return as(
        matmul(modified("prob_mod", softmax(scores)), for_each_head(as(call[2], dtype), call[0])),
        call[2].dtype());
}

/// Each head's state is a matrix from keys to values, which each token updates and then reads.
Results import_linear_attention(const Call& call) {
    const std::string rule = call.text("update_rule", "gated_delta");
    const bool gated = rule == "gated" || rule == "gated_delta";
    const bool delta = rule == "delta" || rule == "gated_delta";
    require(gated || delta || rule == "linear", "the attribute update_rule cannot be \"{}\"",
            printable(rule));

    // With more heads of values, each head of queries and of keys serves a run of them.
    const int64_t value_heads = call.integer("v_num_heads", 0);
    const auto by_head = [&](size_t input, std::string_view count) {
        return split_heads(as(call[input], widened(call[0].dtype())), call, count);
    };
    const auto repeated = [&](const Tensor& x) {
        require(value_heads >= 0 && x.shape()[1] > 0 && value_heads % x.shape()[1] == 0,
                "{} heads of values cannot share {}", value_heads, x.shape()[1]);
        return value_heads > 0 ? repeat(x, 1, value_heads / x.shape()[1]) : x;
    };
    const char* state_heads = value_heads > 0 ? "v_num_heads" : "kv_num_heads";
    const Tensor queries = repeated(by_head(0, "q_num_heads"));
    const Tensor keys = repeated(by_head(1, "kv_num_heads"));
    const Tensor values = by_head(2, state_heads);
    const Shape& shape = queries.shape();
    const int64_t heads = keys.shape()[1];
    require(heads > 0 && shape[1] % heads == 0, "{} heads cannot be shared by {}", heads, shape[1]);
    const Shape matrices{shape[0], heads, shape[3], values.shape()[3]};
    const Tensor decay = gated ? exp(by_head(4, state_heads)) : Tensor();
    const Tensor rate =
        delta ? with_axis(move_axis(as(call[5], queries.dtype()), 2, 1), -1) : Tensor();

    Tensor state = call.optional(3) ? as(call[3], queries.dtype())
                                    : Tensor::full(call.host(), {queries.dtype(), matrices}, 0);
    require(state.shape() == matrices, "the state must be {}, not {}", matrices, state.shape());
    std::vector<Tensor> outputs{
        Tensor::full(call.host(), {queries.dtype(), {shape[0], shape[1], 0, matrices[3]}}, 0)};
    std::vector<Tensor> states{part(with_axis(state, 1), 1, 0, 0)};
    for (int64_t t = 0; t < shape[2]; ++t) {
        const auto row = [t](const Tensor& x) { return part(x, 2, t, t + 1); };
        state = gated ? state * move_axis(row(decay), 3, 2) : state;
        const Tensor change =
            delta ? row(rate) * (row(values) - matmul(row(keys), state)) : row(values);
        state = state + move_axis(row(keys), 3, 2) * change;
        const Tensor read =
            matmul(reshape(row(queries), {shape[0], heads, shape[1] / heads, shape[3]}), state);
        outputs.push_back(reshape(read, {shape[0], shape[1], 1, matrices[3]}));
        if (call.wants(2)) {
            states.push_back(with_axis(state, 1));
        }
    }
    const float given = call.real("scale", 0);
    const Tensor y =
        concat(outputs, 2) * (given != 0 ? given : 1 / std::sqrt(static_cast<double>(shape[3])));
    const DType kept = call.optional(3).value_or(call[0]).dtype();
    return std::vector{as(join_heads(y, call[0]), call[0].dtype()), as(state, kept),
                       as(concat(states, 1), kept)};
}

Results import_rotary(const Call& call) {
    const Shape& shape = call[0].shape();
    const bool joined_heads = shape.rank() == 3;
    const int64_t heads = joined_heads ? call.integer("num_heads") : call.integer("num_heads", 0);
    const Tensor x = joined_heads ? as_heads(call[0], heads) : call[0];
    const int64_t turned = call.integer("rotary_embedding_dim", 0) != 0
                               ? call.integer("rotary_embedding_dim")
                               : x.shape()[-1];
    const auto table = [&](size_t input) {
        require(call[input].shape()[-1] == turned / 2, "turning {} values needs rows of {}, not {}",
                turned, turned / 2, call[input].shape());
        return with_axis(widened(call.optional(3) ? take(call[input], call[3]) : call[input]), 1);
    };
    const Tensor y = rotary_embedding(widened(x), table(1), table(2), call.flag("interleaved"));
    return as(join_heads(y, call[0]), x.dtype());
}

Results import_tensor_scatter(const Call& call) {
    const Shape& shape = call[0].shape();
    const int axis = call.axis(-2);
    Shape others = call[1].shape();
    const int64_t count =
        others.rank() == shape.rank() ? std::exchange(others[axis], shape[axis]) : 0;
    require(axis > 0 && others == shape && count <= shape[axis],
            "the update {} does not fit axis {} of the cache {}", call[1].shape(), axis, shape);

    const Tensor starts =
        call.optional(2).value_or(Tensor::full(call.host(), {DType::i64, {shape[0]}}, 0));
    if (!call.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
        const auto as_rows = [&](const Tensor& x) {
            const Shape& own = x.shape();
            return reshape(x, {own[0], count_between(own, 1, axis), own[axis],
                               axes_from(own, axis + 1).count()});
        };
        return reshape(update_rows(as_rows(call[0]), as_rows(call[1]), starts), shape);
    }
    const Tensor positions = remainder(along(starts, 0, 3) + iota(call.host(), count), shape[axis]);
    const Tensor slabs = reshape(iota(call.host(), count_between(shape, 0, axis), shape[axis]),
                                 {shape[0], count_between(shape, 1, axis), 1});
    return put_rows(call[0], offsets_of(positions, shape[axis], 1) + slabs, call[1],
                    axes_from(shape, axis + 1).count(), Accumulate::replace);
}

}  // namespace

Importers attention_importers() {
    return {
        {"Attention", import_attention},
        {"LinearAttention", import_linear_attention},
        {"RotaryEmbedding", import_rotary},
        {"TensorScatter", import_tensor_scatter},
        {"ai.onnx.preview.FlexAttention", import_flex_attention},
    };
}

}  // namespace tandem::onnx
