// ONNX Runtime's GroupQueryAttention and RotaryEmbedding.
#include "functions/attention_parts.hpp"
#include "onnx/ops/heads.hpp"

namespace tandem::onnx {
namespace {

enum GroupQueryInput : size_t {
    query_input,
    past_key_input = 3,
    last_positions_input = 5,
    total_length_input,
    cosines_input,
    sines_input,
    positions_input,
    attention_bias_input,
    sinks_input,
    norms_input = 14,
    query_lengths_input = 16
};

/// One node. A sequence's new rows go at `pasts_`, which the lengths decide and not the cache's
/// shape.
class GroupQuery {
public:
    explicit GroupQuery(const Call& call)
        : call_(call),
          tokens_(call[query_input].shape()[1]),
          total_(required(call.known_integer(total_length_input), "total_sequence_length")),
          lengths_(per_sequence(call[last_positions_input]) + 1),
          counts_(call.optional(query_lengths_input)
                      ? Operand(per_sequence(call[query_lengths_input]))
                      : Operand(tokens_)),
          pasts_(maximum(lengths_ - counts_, 0)) {
        require(total_ >= 0 && total_ <= INT32_MAX, "the total length cannot be {}", total_);
        if (call.text("k_quant_type", "NONE") != "NONE" ||
            call.text("v_quant_type", "NONE") != "NONE" || call.integer("qk_output", 0) != 0) {
            fail(ErrorCode::unsupported, "quantised KV caches and qk_output are not supported");
        }
        call.ignore("kv_cache_bit_width");
    }

    std::vector<Tensor> results() const {
        std::array<Tensor, 3> heads = new_heads();
        heads[0] = rotated(normalised(heads[0], 0));
        heads[1] = rotated(normalised(heads[1], 1));
        AttentionOptions options = attention_options(heads[0].shape()[1]);
        const bool windowed = call_.flag("sliding_window_cache");
        const int64_t room = past_of(0, heads[1]).shape()[2];
        require(!windowed || (options.window && room >= *options.window),
                "a cache that keeps only a window needs room for that window, but has {} rows",
                room);

        // Such a cache evicts this many rows at once. Its row 0 is at the position `evicted`.
        const auto evicted_by = [&](const Tensor& length) {
            const int64_t at_once = room - options.window.value() + 1;
            return (maximum(length - room, 0) + (at_once - 1)) / at_once * at_once;
        };
        const Tensor offsets = windowed ? pasts_ - evicted_by(pasts_) : pasts_;
        const int64_t capacity = windowed ? room + tokens_ : std::max(room, total_);
        std::vector<Tensor> results(1);
        for (const size_t i : {0, 1}) {
            results.push_back(update_rows(pad_axis(past_of(i, heads[i + 1]), 2, 0, capacity - room),
                                          heads[i + 1], offsets));
        }

        std::optional<Tensor> bias = call_.optional(attention_bias_input);
        if (bias) {
            require(bias->shape().rank() == 4, "the bias needs four axes, but is {}",
                    bias->shape());
            bias = windowed ? from_rows(*bias, 3, pasts_ - offsets, capacity, heads[0].shape()[0])
                            : pad_axis(*bias, 3, 0, capacity - bias->shape()[3]);
        }
        options.lengths = options.causal ? offsets + tokens_ : lengths_;
        results[0] = as_tokens(attention(heads[0], results[1], results[2], bias, options));
        for (size_t i = 1; windowed && i < results.size(); ++i) {
            results[i] = from_rows(results[i], 2, evicted_by(lengths_) - evicted_by(pasts_), room,
                                   results[i].shape()[0]);
        }
        return results;
    }

private:
    std::array<Tensor, 3> new_heads() const {
        const std::array counts{call_.integer("num_heads"), call_.integer("kv_num_heads"),
                                call_.integer("kv_num_heads")};
        require(
            counts[0] > 0 && counts[1] > 0 && counts[0] <= INT32_MAX && counts[0] % counts[1] == 0,
            "{} heads cannot share {}", counts[0], counts[1]);
        const int64_t width = call_[query_input].shape()[-1];
        const int64_t head_dim = width / (counts[0] + 2 * counts[1]);
        std::array<Tensor, 3> heads;
        for (int64_t i = 0, first = 0; i < 3; first += counts[i++] * head_dim) {
            const int64_t end = i < 2 ? first + counts[i] * head_dim : width;
            heads[i] = as_heads(
                call_.optional(1) ? call_[i] : part(call_[query_input], -1, first, end), counts[i]);
        }
        return heads;
    }

    /// A past with no rows may have any shape, since files leave its last extent open.
    Tensor past_of(size_t which, const Tensor& rows) const {
        const std::optional<Tensor> given = call_.optional(past_key_input + which);
        const Shape& shape = rows.shape();
        require(!given || given->shape().rank() == 4, "a past needs four axes");
        return given && given->shape()[2] > 0
                   ? *given
                   : Tensor::full(call_.host(), {rows.dtype(), {shape[0], shape[1], 0, shape[3]}},
                                  0);
    }

    Tensor normalised(const Tensor& heads, size_t which) const {
        const float epsilon = call_.real(which == 0 ? "q_norm_epsilon" : "k_norm_epsilon",
                                         call_.real("qk_norm_epsilon", 1e-6F));
        const std::optional<Tensor> scale = call_.optional(norms_input + which);
        return scale ? move_axis(rms_norm(move_axis(heads, 1, 2), scale, -1, epsilon), 2, 1)
                     : heads;
    }

    Tensor rotated(const Tensor& heads) const {
        const bool interleaved = call_.flag("rotary_interleaved");
        const std::optional<Tensor> given = call_.optional(positions_input);
        if (!call_.flag("do_rotary")) {
            call_.ignore(cosines_input);
            call_.ignore(sines_input);
            return heads;
        }
        // A first prompt uses only the first of the positions that it is given.
        const bool is_first = tokens_ == total_ && !call_.optional(query_lengths_input);
        Tensor positions = with_axis(given ? part(per_sequence(*given), 0, 0, 1) : pasts_, 1);
        positions = given && !is_first ? *given
                    : tokens_ > 1      ? positions + iota(call_.host(), tokens_)
                                       : positions;
        return rotated_at(heads, call_[cosines_input], call_[sines_input], positions, interleaved);
    }

    AttentionOptions attention_options(int64_t heads) const {
        const int64_t window = call_.integer("local_window_size", -1);
        AttentionOptions options{.scale = scale_unless_zero(call_),
                                 .causal = call_.flag("causal", true),
                                 .window = window >= 0 ? std::optional(window) : std::nullopt,
                                 .soft_cap = call_.real("softcap", 0),
                                 .sinks = call_.optional(sinks_input)};
        if (call_.integer("smooth_softmax", -1) == 1 && !options.sinks) {
            options.sinks = Tensor::full(call_.host(), {DType::f32, {heads}}, 0);
        }
        return options;
    }

    /// `count` indices of an axis, from a start of each sequence's own. Any past the end are the
    /// last.
    Tensor from_rows(const Tensor& x, int axis, const Tensor& starts, int64_t count,
                     int64_t batch) const {
        Shape shape = x.shape();
        shape[0] = batch;
        const Tensor all = broadcast_to(x, shape);
        const int64_t last = std::exchange(shape[axis], count) - 1;
        const Tensor indices =
            minimum(along(starts, 0, 4) + along(iota(call_.host(), count), axis, 4), last);
        return take_along_axis(all, broadcast_to(indices, shape), axis);
    }

    const Call& call_;
    int64_t tokens_;
    int64_t total_;
    Tensor lengths_;
    Operand counts_;
    Tensor pasts_;
};

Results import_contrib_rotary(const Call& call) {
    if (call.flag("is_packed_batching")) {
        fail(ErrorCode::unsupported, "packed batches are not supported");
    }
    const Shape& shape = call[0].shape();
    const int64_t pairs = std::max<int64_t>(call[2].shape()[-1], 1);
    const int64_t rotated = call.integer("rotary_embedding_dim", 0);
    require(rotated == 0 || rotated == 2 * pairs, "turning {} values needs rows of {}, not {}",
            rotated, rotated / 2, pairs);
    const int64_t named = call.integer("num_heads", 0);
    const Tensor x = shape.rank() == 4
                         ? call[0]
                         : as_heads(call[0], named > 0 ? named : shape[-1] / (2 * pairs));
    const Tensor ids = as(call[1], DType::i64);
    const Tensor positions =
        ids.shape().rank() < 2 ? reshape(ids, {1, 1}) + iota(call.host(), x.shape()[2]) : ids;
    const Tensor y = rotated_at(x, call[2], call[3], positions, call.flag("interleaved"));
    return shape.rank() == 4 ? y : as_tokens(y);
}

}  // namespace

Importers group_query_importers() {
    return {
        {"com.microsoft.GroupQueryAttention",
         [](const Call& c) -> Results { return GroupQuery(c).results(); }},
        {"com.microsoft.RotaryEmbedding", import_contrib_rotary},
    };
}

}  // namespace tandem::onnx
