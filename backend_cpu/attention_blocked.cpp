// Attention, a block of queries at a time, so that their scores never leave the cache.
#include <cmath>

#include "attention.hpp"

namespace tandem::cpu {
namespace {

constexpr int64_t block_rows = 48;
constexpr int64_t attention_kc = 384;

class BlockedAttention final : public AttentionKernel {
public:
    BlockedAttention(const Context& context, const Request& request)
        : AttentionKernel(context, request),
          micro_(micro_kernel_for(isa_)),
          row_blocks_(ceil_div(g_.queries, block_rows)),
          matrices_(g_.batch * g_.heads / g_.group),
          // Each part packs its keys and values again, so there are few.
          parts_(std::min(row_blocks_ * g_.group,
                          ceil_div(int64_t{2} * threads_.count(), matrices_))) {}

    std::string name() const override { return "blocked attention"; }
    size_t workspace_bytes() const override { return threads_.count() * scratch_bytes(); }

    void run(const Arguments& arguments) const override {
        threads_.run(matrices_ * parts_, [&](int64_t task, int thread) {
            run_part(arguments, task / parts_, task % parts_,
                     address<float>(arguments.workspace + thread * scratch_bytes()));
        });
    }

private:
    /// One head of keys and values, in panels.
    struct Packed {
        int64_t batch;
        int64_t length;
        float* keys;
        float* values;
        HeadRows plain_values;
    };

    int64_t in_vectors(int64_t count) const { return round_up(count, isa_.lanes); }

    size_t scratch_bytes() const {
        const int64_t for_each_key = g_.head_dim + in_vectors(g_.value_dim) +
                                     std::min(block_rows, g_.queries) +
                                     (is_narrow() ? std::max(g_.head_dim, g_.value_dim) : 0);
        return aligned_size(in_vectors(g_.keys + 1) * for_each_key * sizeof(float));
    }

    void run_part(const Arguments& arguments, int64_t matrix, int64_t part, float* scratch) const {
        const int64_t batch = matrix / (g_.heads / g_.group);
        const int64_t kv_head = matrix % (g_.heads / g_.group);
        const int64_t length = length_of(arguments, batch);
        const int64_t room = in_vectors(length + 1);
        float* values = scratch + room * g_.head_dim;
        float* scores = values + room * in_vectors(g_.value_dim);
        float* widened = scores + room * std::min(block_rows, g_.queries);

        pack_keys(rows_of(arguments, 1, batch, kv_head, {0, length}, widened), scratch);
        const Packed packed{batch, length, scratch, values,
                            rows_of(arguments, 2, batch, kv_head, {0, length}, widened)};
        pack_values(packed.plain_values, values);
        // Under a causal limit later rows cost more, so the parts take turns.
        for (int64_t block = part; block < row_blocks_ * g_.group; block += parts_) {
            run_block(arguments, packed, kv_head * g_.group + block % g_.group,
                      block / g_.group * block_rows, scores);
        }
    }

    void run_block(const Arguments& arguments, const Packed& packed, int64_t head, int64_t row,
                   float* scores) const {
        const int64_t rows = std::min(block_rows, g_.queries - row);
        const int64_t seen = hides() ? reach_of(row + rows - 1, packed.length).end : packed.length;
        const int64_t keys = std::min(round_up(seen, micro_.nr), packed.length);
        const int64_t pitch = in_vectors(std::max<int64_t>(keys + op_.has_sinks, 1));
        const float* queries = head_at(arguments.inputs[0], g_.query, packed.batch, head);
        float* output =
            head_at(arguments.output, g_.output, packed.batch, head) + row * g_.output.token;

        multiply(queries + row * g_.query.token, g_.query.token, packed.keys, g_.head_dim, scores,
                 pitch, {rows, in_vectors(keys), g_.head_dim});
        for (int64_t i = 0; i < rows; ++i) {
            float* own = scores + i * pitch;
            const KeyRange reach = reach_of(row + i, packed.length);
            cap(own, keys);
            mask(own, masks_of(arguments, packed.batch, head, row + i), 0, keys);
            std::fill(own, own + reach.first, -infinity);
            std::fill(own + reach.end, own + pitch, -infinity);
            if (op_.has_sinks) {
                own[keys] = sink_of(arguments, head);
            }
            to_probabilities(own, pitch);
        }
        multiply(scores, pitch, packed.values, packed.length, output, g_.output.token,
                 {rows, g_.value_dim, keys});
        for (int64_t i = 0; hides() && i < rows; ++i) {
            recompute_nan_row(packed, reach_of(row + i, packed.length), scores + i * pitch,
                              masks_of(arguments, packed.batch, head, row + i),
                              output + i * g_.output.token);
        }
    }

    /// They take the scale too.
    void pack_keys(const HeadRows& keys, float* target) const {
        for (int64_t key = 0; key < keys.count; key += micro_.nr) {
            const int64_t columns = std::min<int64_t>(micro_.nr, keys.count - key);
            const int64_t width = in_vectors(columns);
            float* panel = target + key * keys.length;
            if (columns < width) {
                std::fill_n(panel, width * keys.length, 0.0F);
            }
            isa_.transpose(
                {keys.data + key * keys.stride, keys.stride, panel, width, columns, keys.length});
        }
        scale_by(op_.scale, target, in_vectors(keys.count) * keys.length);
    }

    void pack_values(const HeadRows& values, float* target) const {
        for (int64_t column = 0; column < values.length; column += micro_.nr) {
            const int64_t columns = std::min<int64_t>(micro_.nr, values.length - column);
            const int64_t width = in_vectors(columns);
            float* panel = target + column * values.count;
            if (columns < width) {
                std::fill_n(panel, width * values.count, 0.0F);
            }
            isa_.copy({values.data + column, values.stride, panel, width, values.count, columns});
        }
    }

    void multiply(const float* a, int64_t lda, const float* b, int64_t k_total, float* c,
                  int64_t ldc, std::array<int64_t, 3> mnk) const {
        const auto [m, n, k] = mnk;
        for (int64_t k_begin = 0; k_begin == 0 || k_begin < k; k_begin += attention_kc) {
            micro_.run({.a = a + k_begin,
                        .lda = lda,
                        .b = b,
                        .c = c,
                        .ldc = ldc,
                        .m = m,
                        .n = n,
                        .k_begin = k_begin,
                        .k = std::min(attention_kc, k - k_begin),
                        .k_total = k_total,
                        .accumulates = k_begin > 0});
        }
    }

    void to_probabilities(float* scores, int64_t count) const {
        const bool sees_nothing =
            hides() && std::all_of(scores, scores + count, [](float x) { return x == -infinity; });
        isa_.softmax(scores, scores, 1, count, false);
        if (sees_nothing || (op_.rule == Attention::Rule::nan_to_zero && std::isnan(*scores))) {
            std::fill_n(scores, count, 0.0F);
        }
    }

    /// A hidden value that is not finite has met a weight of 0, and made NaN. So a row with NaN is
    /// added up again, without the hidden keys.
    void recompute_nan_row(const Packed& packed, KeyRange reach, float* weights, const Masks& masks,
                           float* output) const {
        const auto is_nan = [](float x) { return std::isnan(x); };
        if (std::count_if(output, output + g_.value_dim, is_nan) == 0 || is_nan(weights[0])) {
            return;
        }
        for (int64_t key = 0; key < reach.end; ++key) {
            if (key < reach.first || (masks.shifts != nullptr && masks.shifts[key] == -infinity)) {
                weights[key] = -1;
            }
        }
        HeadRows values = packed.plain_values;
        values.count = reach.end;
        isa_.weigh_rows(values, weights, output);
    }

    const GemmMicroKernel& micro_;
    int64_t row_blocks_;
    int64_t matrices_;
    int64_t parts_;
};

}  // namespace

KernelPtr blocked_attention(const Context& context, const Request& request) {
    return std::make_unique<BlockedAttention>(context, request);
}

}  // namespace tandem::cpu
