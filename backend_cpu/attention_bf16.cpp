// Attention on the GEMM micro-kernel for bf16. It takes a block of queries at a time, so that their
// scores never leave the cache.
#include <bitset>
#include <cmath>
#include <cstring>
#include <numeric>

#include "attention.hpp"
#include "packing.hpp"

namespace tandem::cpu {
namespace {

constexpr int64_t attention_kc = 384;
constexpr int64_t most_block_rows = 64;

class BlockedAttention final : public AttentionKernel {
public:
    BlockedAttention(const Context& context, const Request& request)
        : AttentionKernel(context, request),
          micro_(context.micro_kernel(DType::bf16, DType::bf16)),
          narrow_(isa_.cast(DType::f32, DType::bf16)),
          block_rows_(most_block_rows / std::lcm(micro_.mr, 8) * std::lcm(micro_.mr, 8)),
          row_blocks_(ceil_div(g_.queries, block_rows_)),
          matrices_(g_.batch * g_.heads / g_.group),
          // Each part packs its keys and values again, so there are few.
          parts_(std::min(row_blocks_ * g_.group,
                          ceil_div(int64_t{2} * threads_.count(), matrices_))) {}

    std::string name() const override { return fmt::format("{}blocked attention", micro_.label); }
    size_t workspace_bytes() const override { return threads_.count() * lay_out(g_.keys).end; }

    /// The weights are rounded.
    double term_error() const override { return 0x1p-8; }

    void run(const Arguments& arguments) const override {
        threads_.run(matrices_ * parts_, [&](int64_t task, int thread) {
            run_part(arguments, task / parts_, task % parts_,
                     arguments.workspace + thread * lay_out(g_.keys).end);
        });
    }

private:
    using Bits = std::uint16_t;
    static constexpr int64_t kr = sizeof(KGroup) / sizeof(Bits);

    /// A thread's scratch, in bytes. The keys' panels are first.
    struct Scratch {
        size_t values;
        size_t scores;
        size_t widened;  ///< The values, for a row that is added up again.
        size_t weights;
        size_t sums;
        size_t end;
    };

    /// One head of keys and values, in panels.
    struct Head {
        int64_t batch;
        int64_t kv_head;
        int64_t length;
        Place start;
        Scratch at;
    };

    int64_t in_vectors(int64_t count) const { return round_up(count, isa_.lanes); }
    int64_t panel_rows(int64_t k) const { return round_up(ceil_div(k, kr), micro_.k_unit); }

    Scratch lay_out(int64_t length) const {
        const int64_t room = in_vectors(length + 1);
        const int64_t rows = std::min(block_rows_, g_.queries);
        size_t end = 0;
        const auto after = [&](int64_t words) { return end += aligned_size(words * 4); };
        return {after(room * panel_rows(g_.head_dim)),
                after(panel_rows(length) * in_vectors(g_.value_dim)),
                after(room * rows),
                after(length * g_.value_dim),
                after(room * rows / 2),
                after(rows * g_.value_dim)};
    }

    void run_part(const Arguments& arguments, int64_t matrix, int64_t part, Place scratch) const {
        const int64_t batch = matrix / (g_.heads / g_.group);
        const int64_t length = length_of(arguments, batch);
        const Head kv{batch, matrix % (g_.heads / g_.group), length, scratch, lay_out(length)};
        pack_keys(arguments, kv);
        pack_values(arguments, kv);
        // Under a causal limit later rows cost more, so the parts take turns.
        for (int64_t block = part; block < row_blocks_ * g_.group; block += parts_) {
            run_block(arguments, kv, kv.kv_head * g_.group + block % g_.group,
                      block / g_.group * block_rows_);
        }
    }

    /// Calls `fill(first column, columns, panel, its width)` for each panel of a k x n matrix.
    void for_each_panel(Place start, int64_t k, int64_t n, auto fill) const {
        const int64_t rows = panel_rows(k);
        for (int64_t column = 0; column < n; column += micro_.nr) {
            const int64_t columns = std::min<int64_t>(micro_.nr, n - column);
            const int64_t width = in_vectors(columns);
            KGroup* panel = address<KGroup>(start) + column * rows;
            const int64_t filled = columns < width ? 0 : k / kr;
            std::memset(panel + filled * width, 0, (rows - filled) * width * sizeof(KGroup));
            fill(column, columns, panel, width);
        }
    }

    void pack_keys(const Arguments& arguments, const Head& kv) const {
        const Bits* keys = head_at<Bits>(arguments.inputs[1], g_.key, kv.batch, kv.kv_head);
        for_each_panel(kv.start, g_.head_dim, kv.length,
                       [&](int64_t first, int64_t count, KGroup* panel, int64_t width) {
                           isa_.transpose({keys + first * g_.key.token, g_.key.token / kr, panel,
                                           width, count, g_.head_dim / kr});
                       });
    }

    void pack_values(const Arguments& arguments, const Head& kv) const {
        const Bits* values = head_at<Bits>(arguments.inputs[2], g_.value, kv.batch, kv.kv_head);
        for_each_panel(kv.start + kv.at.values, kv.length, g_.value_dim,
                       [&](int64_t first, int64_t count, KGroup* panel, int64_t width) {
                           interleave_pairs(values + first, g_.value.token, kv.length, count, panel,
                                            width);
                       });
    }

    void run_block(const Arguments& arguments, const Head& kv, int64_t head, int64_t row) const {
        const int64_t rows = std::min(block_rows_, g_.queries - row);
        const int64_t seen = hides() ? reach_of(row + rows - 1, kv.length).end : kv.length;
        const int64_t keys = std::min(round_up(seen, micro_.nr), kv.length);
        const int64_t pitch = in_vectors(std::max<int64_t>(keys + op_.has_sinks, 1));
        const Bits* queries = head_at<Bits>(arguments.inputs[0], g_.query, kv.batch, head);
        Bits* output =
            head_at<Bits>(arguments.output, g_.output, kv.batch, head) + row * g_.output.token;
        float* scores = address<float>(kv.start + kv.at.scores);

        multiply(queries + row * g_.query.token, g_.query.token, kv.start, g_.head_dim,
                 {scores, pitch}, {rows, in_vectors(keys), g_.head_dim});
        to_weights(arguments, kv, head, row, {scores, pitch}, rows, keys);

        Bits* weights = address<Bits>(kv.start + kv.at.weights);
        float* sums = address<float>(kv.start + kv.at.sums);
        narrow_({1, rows * pitch, {{scores, 0, false}}, weights, 0, 0, 0});
        multiply(weights, pitch, kv.start + kv.at.values, kv.length, {sums, g_.value_dim},
                 {rows, g_.value_dim, keys});
        for (int64_t i = 0; hides() && i < rows; ++i) {
            recompute_nan_row(arguments, kv, head, row + i, scores + i * pitch,
                              sums + i * g_.value_dim);
        }
        narrow_({rows, g_.value_dim, {{sums, g_.value_dim, false}}, output, g_.output.token, 0, 0});
    }

    /// B has `whole_k` rows, of which the first k are used.
    void multiply(const Bits* a, int64_t lda, Place b, int64_t whole_k, BlockData c,
                  std::array<int64_t, 3> mnk) const {
        const int64_t k = ceil_div(mnk[2], kr);
        for (int64_t k_begin = 0; k_begin == 0 || k_begin < k; k_begin += attention_kc) {
            micro_.run({.a = a + k_begin * kr,
                        .lda = lda / kr,
                        .b = address(b),
                        .c = c.data,
                        .ldc = c.stride,
                        .m = mnk[0],
                        .n = mnk[1],
                        .k_begin = k_begin,
                        .k = std::min(attention_kc, k - k_begin),
                        .k_total = panel_rows(whole_k),
                        .accumulates = k_begin > 0});
        }
    }

    /// The scores of the queries from `row` on, for the first `keys`.
    void to_weights(const Arguments& arguments, const Head& kv, int64_t head, int64_t row,
                    BlockData block, int64_t rows, int64_t keys) const {
        float* const scores = static_cast<float*>(block.data);
        const int64_t pitch = block.stride;
        std::bitset<most_block_rows> sees_nothing;
        for (int64_t i = 0; i < rows; ++i) {
            float* own = scores + i * pitch;
            const KeyRange reach = reach_of(row + i, kv.length);
            scale_by(op_.scale, own, in_vectors(keys));
            cap(own, keys);
            if (g_.masks > 0) {
                mask(own, masks_of(arguments, kv.batch, head, row + i), 0, keys);
            }
            std::fill(own, own + reach.first, -infinity);
            std::fill(own + reach.end, own + pitch, -infinity);
            if (op_.has_sinks) {
                own[keys] = sink_of(arguments, head);
            }
            sees_nothing[i] =
                hides() && std::all_of(own, own + pitch, [](float x) { return x == -infinity; });
        }
        isa_.softmax(scores, scores, rows, pitch, false);
        for (int64_t i = 0; i < rows; ++i) {
            float* own = scores + i * pitch;
            if (sees_nothing[i] || (op_.rule == Attention::Rule::nan_to_zero && std::isnan(*own))) {
                std::fill_n(own, pitch, 0.0F);
            }
        }
    }

    /// A hidden value that is not finite has met a weight of 0, and made NaN. So a row with NaN is
    /// added up again, without the hidden keys.
    void recompute_nan_row(const Arguments& arguments, const Head& kv, int64_t head, int64_t query,
                           float* weights, float* output) const {
        const auto is_nan = [](float x) { return std::isnan(x); };
        if (std::count_if(output, output + g_.value_dim, is_nan) == 0 || is_nan(weights[0])) {
            return;
        }
        const KeyRange reach = reach_of(query, kv.length);
        const Masks masks = masks_of(arguments, kv.batch, head, query);
        for (int64_t key = 0; key < reach.end; ++key) {
            if (key < reach.first || (masks.shifts != nullptr && masks.shifts[key] == -infinity)) {
                weights[key] = -1;
            }
        }
        const HeadRows values = rows_of(arguments, 2, kv.batch, kv.kv_head, {0, reach.end},
                                        address<float>(kv.start + kv.at.widened));
        isa_.weigh_rows(values, weights, output);
    }

    const GemmMicroKernel& micro_;
    MapFunction narrow_;
    int64_t block_rows_;
    int64_t row_blocks_;
    int64_t matrices_;
    int64_t parts_;
};

}  // namespace

KernelPtr bf16_attention(const Context& context, const Request& request) {
    return std::make_unique<BlockedAttention>(context, request);
}

}  // namespace tandem::cpu
