// Attention for one query (flash decoding). A task takes a fixed span of one head's keys, reads it
// once for all the query heads that share it, and leaves a softmax of its own. Those are then
// merged.
#include <cmath>

#include "attention.hpp"

namespace tandem::cpu {
namespace {

constexpr int64_t span_keys = 64;

class DecodingAttention final : public AttentionKernel {
public:
    DecodingAttention(const Context& context, const Request& request)
        : AttentionKernel(context, request), most_spans_(ceil_div(g_.keys, span_keys)) {}

    std::string name() const override { return "decoding attention"; }

    size_t workspace_bytes() const override {
        return threads_.count() * scratch_bytes() +
               g_.batch * g_.heads * most_spans_ * partial_floats() * sizeof(float);
    }

    void run(const Arguments& arguments) const override {
        int64_t spans = 0;
        for (int64_t batch = 0; batch < g_.batch; ++batch) {
            const KeyRange reach = reach_of(0, length_of(arguments, batch));
            spans = std::max(spans, ceil_div(reach.end - reach.first, span_keys));
        }
        const int64_t kv_heads = g_.heads / g_.group;
        float* partials = address<float>(arguments.workspace + threads_.count() * scratch_bytes());
        const int64_t head_floats = spans * partial_floats();
        threads_.run(g_.batch * kv_heads * spans, [&](int64_t task, int thread) {
            const int64_t matrix = task / spans;
            const int64_t span = task % spans;
            run_span(
                arguments, matrix / kv_heads, matrix % kv_heads, span,
                {partials + matrix * g_.group * head_floats + span * partial_floats(), head_floats},
                address<float>(arguments.workspace + thread * scratch_bytes()));
        });
        threads_.split(Window::flat(g_.batch * g_.heads), head_floats, [&](const Window& piece) {
            for (int64_t i = piece[0].start; i < piece[0].end; ++i) {
                merge(partials + i * head_floats, spans, sink_of(arguments, i % g_.heads),
                      head_at(arguments.output, g_.output, i / g_.heads, i % g_.heads));
            }
        });
    }

private:
    /// For each head of a group: the greatest score, which is +infinity if one is NaN; the sum of
    /// the exponentials about that; and the weighted mean of the values.
    struct Partials {
        float* first;
        int64_t stride;
    };
    enum : int64_t { greatest, total, header };

    int64_t partial_floats() const { return header + g_.value_dim; }

    /// The group's scores, and then widened keys or values.
    size_t scratch_bytes() const {
        return aligned_size(span_keys * (g_.group + std::max(g_.head_dim, g_.value_dim)) *
                            sizeof(float));
    }

    void run_span(const Arguments& arguments, int64_t batch, int64_t kv_head, int64_t span,
                  Partials partials, float* scores) const {
        const KeyRange reach = reach_of(0, length_of(arguments, batch));
        const int64_t first = std::min(reach.first + span * span_keys, reach.end);
        const KeyRange own{first, std::min(first + span_keys, reach.end)};
        float* widened = scores + span_keys * g_.group;

        const HeadRows keys = rows_of(arguments, 1, batch, kv_head, own, widened);
        for (int64_t i = 0; i < g_.group; ++i) {
            const int64_t head = kv_head * g_.group + i;
            isa_.dot_rows(keys, head_at(arguments.inputs[0], g_.query, batch, head),
                          scores + i * span_keys);
            to_weights(scores + i * span_keys, masks_of(arguments, batch, head, 0), own,
                       partials.first + i * partials.stride);
        }
        const HeadRows values = rows_of(arguments, 2, batch, kv_head, own, widened);
        for (int64_t i = 0; i < g_.group; ++i) {
            isa_.weigh_rows(values, scores + i * span_keys,
                            partials.first + i * partials.stride + header);
        }
    }

    void to_weights(float* scores, const Masks& masks, KeyRange keys, float* partial) const {
        const int64_t count = keys.end - keys.first;
        scale_by(op_.scale, scores, count);
        cap(scores, count);
        mask(scores, masks, keys.first, count);
        std::fill(scores + count, scores + span_keys, -infinity);

        const float* top = std::max_element(scores, scores + span_keys);
        partial[greatest] = *top;
        const bool has_nan =
            std::count_if(scores, scores + span_keys, [](float x) { return x != x; }) > 0;
        if (has_nan || std::isinf(*top)) {
            partial[greatest] = has_nan ? infinity : *top;
            partial[total] = 0;
            std::fill_n(scores, span_keys, 0.0F);
        } else {
            isa_.softmax(scores, scores, 1, span_keys, false);
            partial[total] = 1 / *top;
        }
        for (int64_t i = 0; hides() && masks.shifts != nullptr && i < count; ++i) {
            scores[i] = masks.shifts[keys.first + i] == -infinity ? -1 : scores[i];
        }
    }

    void merge(float* partials, int64_t spans, float sink, float* output) const {
        const auto at = [&](int64_t span) { return partials + span * partial_floats(); };
        float top = std::isnan(sink) ? infinity : sink;
        for (int64_t span = 0; span < spans; ++span) {
            top = std::max(top, at(span)[greatest]);
        }
        float sum = std::exp(sink - top);
        for (int64_t span = 0; span < spans; ++span) {
            sum += at(span)[total] *= std::exp(at(span)[greatest] - top);
        }
        const bool gives_zeros = op_.rule == Attention::Rule::nan_to_zero
                                     ? std::isinf(top)
                                     : hides() && top == -infinity;
        std::fill_n(output, g_.value_dim, 0.0F);
        for (int64_t span = 0; span < spans; ++span) {
            const float weight = gives_zeros ? 0 : at(span)[total] / sum;
            std::transform(output, output + g_.value_dim, at(span) + header, output,
                           [weight](float so_far, float mean) { return so_far + weight * mean; });
        }
    }

    int64_t most_spans_;
};

}  // namespace

KernelPtr decoding_attention(const Context& context, const Request& request) {
    return std::make_unique<DecodingAttention>(context, request);
}

}  // namespace tandem::cpu
