// ONNX Runtime's Attention, QAttention and MultiHeadAttention.
#include "onnx/ops/heads.hpp"

namespace tandem::onnx {
namespace {

using Heads = std::array<Tensor, 3>;

/// Which keys are kept, from lengths, from ends and starts, or from flags.
Tensor kept_keys(const Tensor& mask, int64_t batch, int64_t keys) {
    const Shape& shape = mask.shape();
    if (shape.rank() == 2 || shape.rank() == 3) {
        return greater(reshape(mask, {shape[0], 1, shape.rank() == 3 ? shape[1] : 1, shape[-1]}),
                       0);
    }
    const int64_t count = shape.count();
    require(shape.rank() == 1 && (count == batch || count == 2 * batch || count == 3 * batch + 2),
            "a mask of {} does not go with a batch of {}", shape, batch);
    const Tensor positions = as(iota(mask.device(), keys), mask.dtype());
    const auto limits = [&](int64_t first) {
        return along(part(mask, 0, first, first + batch), 0, 4);
    };
    const Tensor before_end = less(positions, limits(0));
    return count == 2 * batch ? before_end & greater_equal(positions, limits(batch)) : before_end;
}

/// The keys and values have their past already. A mask only lowers scores, so a query that it
/// leaves no key still has a result.
Tensor attend_with(const Call& call, const Heads& heads, const std::optional<Tensor>& mask,
                   std::optional<Tensor> bias, int64_t past) {
    const float lowering = call.real("mask_filter_value", -10000);
    if (mask) {
        const Tensor shifts = where(kept_keys(*mask, heads[0].shape()[0], heads[1].shape()[2]),
                                    scalar_tensor(call.host(), DType::f32, 0), lowering);
        bias = bias ? widened(*bias) + shifts : shifts;
    }
    return as_tokens(attention(heads[0], heads[1], heads[2], bias,
                               {scale_unless_zero(call), call.flag("unidirectional"), past}));
}

void refuse_flags(const Call& call) {
    for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
        if (call.flag(name)) {
            fail(ErrorCode::unsupported, "the attribute {} is not supported", name);
        }
    }
}

/// The rest of Attention and QAttention, from Q, K and V side by side. The past is [2, ...].
Results attend_to_packed(const Call& call, const Tensor& packed, Integers sizes,
                         const std::optional<Tensor>& mask, const std::optional<Tensor>& past,
                         const std::optional<Tensor>& bias) {
    refuse_flags(call);
    const int64_t width = packed.shape()[-1];
    sizes = sizes.empty() ? Integers(3, width / 3) : sizes;
    const auto fits = [&](int64_t size) { return size > 0 && size <= width; };
    require(sizes.size() == 3 && std::ranges::all_of(sizes, fits) &&
                sizes[0] + sizes[1] + sizes[2] == width,
            "{} columns cannot be cut into Q, K and V of {}", width, sizes);
    Heads heads;
    for (int64_t i = 0, first = 0; i < 3; first += sizes[i++]) {
        heads[i] = as_heads(part(packed, -1, first, first + sizes[i]), call.integer("num_heads"));
        heads[i] = past && i > 0 ? concat({element(*past, 0, i - 1), heads[i]}, 2) : heads[i];
    }
    std::vector results{attend_with(call, heads, mask, bias, past ? past->shape()[3] : 0)};
    if (call.wants(1)) {
        results.push_back(stack({heads[1], heads[2]}, 0));
    }
    return results;
}

Results import_packed_attention(const Call& call) {
    call.ignore("rotary_embedding_dim");
    const Tensor product = matmul(call[0], call[1]);
    return attend_to_packed(call, call.optional(2) ? product + call[2] : product,
                            call.integers("qkv_hidden_sizes"), call.optional(3), call.optional(4),
                            call.optional(5));
}

Results import_quantized_attention(const Call& call) {
    const auto zero = [&](size_t input) {
        const std::optional<Tensor> given = call.optional(input);
        return given && given->shape().count() == 1 ? reshape(*given, {}) : given;
    };
    const Tensor sums = cast(matmul_integer(call[0], call[1], zero(6), zero(7)), DType::f32);
    const Tensor packed = sums * (widened(call[3]) * widened(call[4])) + widened(call[2]);
    return attend_to_packed(call, as(packed, call[2].dtype()), {}, call.optional(5),
                            call.optional(8), {});
}

Results import_multi_head_attention(const Call& call) {
    // Five axes are [batch, tokens, heads, some of Q, K and V, head_dim].
    std::vector<Tensor> given;
    for (const Tensor& x :
         {call[0], call.optional(1).value_or(Tensor()), call.optional(2).value_or(Tensor())}) {
        const bool is_packed = !Internals::is_empty(x) && x.shape().rank() == 5;
        for (int64_t i = 0; is_packed && i < std::min<int64_t>(x.shape()[3], 4); ++i) {
            given.push_back(flattened_from(element(x, 3, i), 2));
        }
        given.insert(given.end(), is_packed || Internals::is_empty(x) ? 0 : 1, x);
    }
    require(given.size() == 3, "it needs queries, keys and values");

    Heads heads;
    int64_t first = 0;
    for (size_t i = 0; i < heads.size(); ++i) {
        // Keys and values that are in heads already were projected before, and get no bias.
        heads[i] = given[i];
        if (const int64_t width = given[i].shape()[-1]; given[i].shape().rank() != 4) {
            const Tensor biased =
                call.optional(3) ? given[i] + part(call[3], 0, first, first + width) : given[i];
            heads[i] = as_heads(biased, call.integer("num_heads"));
            first += width;
        }
        heads[i] = i > 0 && call.optional(5 + i) ? concat({call[5 + i], heads[i]}, 2) : heads[i];
    }
    const int64_t past = call.optional(6) ? call[6].shape()[2] : 0;
    return std::vector{attend_with(call, heads, call.optional(4), call.optional(5), past), heads[1],
                       heads[2]};
}

}  // namespace

Importers contrib_attention_importers() {
    return {
        {"com.microsoft.Attention", import_packed_attention},
        {"com.microsoft.MultiHeadAttention", import_multi_head_attention},
        {"com.microsoft.QAttention", import_quantized_attention},
    };
}

}  // namespace tandem::onnx
