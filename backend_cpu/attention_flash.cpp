// FlashAttention in f32. Its matrices are transposed, with a column for each of a block of queries:
// the scores are K Q^T, and the sums V^T P. So keys and values are read where they are, and no head
// is too short for a vector.
#include <cmath>

#include "attention.hpp"
#include "gemm.hpp"
#include "pipeline.hpp"

namespace tandem::cpu {
namespace {

/// A block's scores stay in the L1 cache.
constexpr int64_t block_queries = 64;
constexpr int64_t block_keys = 96;

/// Whether the masks are transposed beforehand, as the scores are. That is not done where much of
/// them may go unread.
bool has_masks_by_key(const Attention& op, const AttentionGeometry& g) {
    return g.mask.token != 0 && !op.has_lengths && !op.window;
}

/// The most heads of one group whose queries fit a block together.
int64_t heads_together(const AttentionGeometry& g) {
    int64_t heads = std::clamp<int64_t>(block_queries / g.queries, 1, g.group);
    while (g.group % heads != 0) {
        --heads;
    }
    return heads;
}

class FlashAttention final : public AttentionKernel {
public:
    FlashAttention(const Context& context, const Request& request)
        : AttentionKernel(context, request),
          where_(isa_.where(DType::u32)),
          key_stride_(has_masks_by_key(op_, g_) ? g_.queries : 1),
          query_stride_(has_masks_by_key(op_, g_) ? 1 : g_.mask.token),
          together_(heads_together(g_)),
          lone_(count_lone_queries()),
          blocks_(std::max<int64_t>(ceil_div(g_.queries - lone_, block_queries), 1)),
          scratch_(lay_out()) {}

    std::string name() const override { return "flash attention"; }
    size_t workspace_bytes() const override { return threads_.count() * scratch_.end; }

    void run(const Arguments& arguments) const override {
        threads_.run(g_.batch * g_.heads / together_ * blocks_, [&](int64_t task, int thread) {
            const int64_t index = task / blocks_ * together_;
            const int64_t batch = index / g_.heads;
            const QueryHead head{arguments, batch, index % g_.heads, length_of(arguments, batch),
                                 arguments.workspace + thread * scratch_.end};
            const auto [first, count] =
                partition(g_.queries - lone_, isa_.lanes, task % blocks_, blocks_);
            if (count > 0) {
                run_block(head, first, count);
            }
            for (int64_t i = 1; task % blocks_ == blocks_ - 1 && i <= lone_; ++i) {
                run_query(head, g_.queries - i);
            }
        });
    }

private:
    /// A thread's scratch, in bytes. The transposed queries are first.
    struct Scratch {
        size_t softmax;
        size_t scores;
        size_t mask;
        size_t widened;  ///< Keys or values, if they have 16 bits.
        size_t end;
    };

    struct QueryHead {
        const Arguments& arguments;
        int64_t batch;
        int64_t index;
        int64_t length;
        Place scratch;

        float* at(size_t offset) const { return address<float>(scratch + offset); }
    };

    /// One head's part of a block of scores, with a row for each key and a column for each query.
    struct ScoreBlock {
        float* scores;
        int64_t stride;
        KeyRange keys;
        int64_t first_query;
        int64_t queries;
    };

    int64_t count_lone_queries() const {
        const int64_t rest = g_.queries % isa_.lanes;
        const int64_t most = isa_.lanes / (rest == g_.queries ? 4 : 8);
        return together_ == 1 && rest <= most ? rest : 0;
    }

    Scratch lay_out() const {
        size_t end = 0;
        const auto after = [&](int64_t floats) { return end += aligned_size(floats * 4); };
        return {after(g_.head_dim * block_queries), after((g_.value_dim + 2) * block_queries),
                after(std::max(block_keys * block_queries, g_.keys + 1)),
                after(query_stride_ > 1 ? block_keys * block_queries : 0),
                after(is_narrow() ? g_.keys * std::max(g_.head_dim, g_.value_dim) : 0)};
    }

    HeadRows read(const QueryHead& head, size_t input, KeyRange keys) const {
        return rows_of(head.arguments, input, head.batch, head.index / g_.group, keys,
                       head.at(scratch_.widened));
    }

    float* query_at(const QueryHead& head, int64_t query) const {
        return head_at(head.arguments.inputs[0], g_.query, head.batch, head.index) +
               query * g_.query.token;
    }

    float* output_at(const QueryHead& head, int64_t query) const {
        return head_at(head.arguments.output, g_.output, head.batch, head.index) +
               query * g_.output.token;
    }

    /// The keys that can matter to a run of queries.
    KeyRange keys_for(const QueryHead& head, int64_t first, int64_t last) const {
        return hides()
                   ? KeyRange{reach_of(first, head.length).first, reach_of(last, head.length).end}
                   : KeyRange{0, head.length};
    }

    Masks masks_at(const QueryHead& head, int64_t query, int64_t key) const {
        Masks masks = masks_of(head.arguments, head.batch, head.index, 0);
        const int64_t at = query * query_stride_ + key * key_stride_;
        masks.shifts += masks.shifts != nullptr ? at : 0;
        masks.kept += masks.kept != nullptr ? at : 0;
        return masks;
    }

    /// The block has `count` queries of each of the heads from `lead` on.
    void run_block(const QueryHead& lead, int64_t first, int64_t count) const {
        const auto for_each_head = [&](auto visit) {
            QueryHead head = lead;
            for (int64_t column = 0; column < together_ * count; column += count, ++head.index) {
                visit(head, column);
            }
        };
        const int64_t width = round_up(together_ * count, isa_.lanes);
        float* queries = lead.at(0);
        if (together_ * count < width) {
            std::fill_n(queries, g_.head_dim * width, 0.0F);
        }
        for_each_head([&](const QueryHead& head, int64_t column) {
            isa_.transpose({query_at(head, first), g_.query.token, queries + column, width, count,
                            g_.head_dim});
        });
        scale_by(op_.scale, queries, g_.head_dim * width);

        float* state = lead.at(scratch_.softmax);
        const OnlineSoftmax softmax{state, state + width, state + 2 * width, g_.value_dim, width};
        std::fill_n(softmax.tops, width, std::numeric_limits<float>::lowest());
        std::fill_n(softmax.totals, (1 + g_.value_dim) * width, 0.0F);
        float* scores = lead.at(scratch_.scores);
        if (op_.has_sinks) {
            for_each_head([&](const QueryHead& head, int64_t column) {
                std::fill(scores + column, scores + width, sink_of(head.arguments, head.index));
            });
            isa_.advance_softmax(softmax, scores, 1);
        }

        const KeyRange seen = keys_for(lead, first, first + count - 1);
        const int64_t parts = ceil_div(seen.end - seen.first, block_keys);
        for (int64_t part = 0; part < parts; ++part) {
            const auto [start, rows] = partition(seen.end - seen.first, 1, part, parts);
            const KeyRange range{seen.first + start, seen.first + start + rows};
            const HeadRows keys = read(lead, 1, range);
            const float* prefetch =
                key_stride_ > 1 ? masks_at(lead, first, range.first).shifts : nullptr;
            isa_.strided_product({keys.data, keys.stride, 1, queries, scores, rows, width,
                                  g_.head_dim, false, prefetch, key_stride_});
            cap(scores, rows * width);
            for_each_head([&](const QueryHead& head, int64_t column) {
                mask_block(head, {scores + column, width, range, first, count});
            });
            isa_.advance_softmax(softmax, scores, rows);
            const HeadRows values = read(lead, 2, range);
            isa_.strided_product({values.data, 1, values.stride, scores, softmax.sums, g_.value_dim,
                                  width, rows, true});
        }

        if (hides()) {  // A query that sees no key gives its sums, which are zeros.
            std::replace(softmax.totals, softmax.totals + width, 0.0F, 1.0F);
        }
        isa_.finish_softmax(softmax);
        for_each_head([&](const QueryHead& head, int64_t column) {
            isa_.transpose({softmax.sums + column, width, output_at(head, first), g_.output.token,
                            g_.value_dim, count});
            for (int64_t i = 0; i < count; ++i) {
                if (std::isnan(softmax.totals[column + i])) {
                    run_query(head, first + i);
                }
            }
        });
    }

    /// A mask as the block's scores are laid out.
    template <class T>
    MapInput by_key(const T* mask, const QueryHead& head, const ScoreBlock& block) const {
        if (query_stride_ <= 1) {
            return {mask, key_stride_, query_stride_ == 0};
        }
        T* turned = address<T>(head.scratch + scratch_.mask);
        const int64_t keys = block.keys.end - block.keys.first;
        if constexpr (std::is_same_v<T, float>) {
            isa_.transpose({mask, query_stride_, turned, block.queries, block.queries, keys});
        } else {
            for (int64_t key = 0; key < keys; ++key) {
                for (int64_t i = 0; i < block.queries; ++i) {
                    turned[key * block.queries + i] = mask[i * query_stride_ + key];
                }
            }
        }
        return {turned, block.queries, false};
    }

    void mask_block(const QueryHead& head, const ScoreBlock& block) const {
        const Masks masks = masks_at(head, block.first_query, block.keys.first);
        const MapInput scores{block.scores, block.stride, false};
        const auto apply = [&](MapFunction function, MapInput a, MapInput b, MapInput c = {}) {
            const int64_t keys = block.keys.end - block.keys.first;
            Map map{keys, block.queries, {a, b, c}, block.scores, block.stride, 0, 0};
            join_rows(map);
            function(map);
        };
        if (masks.kept != nullptr) {
            constexpr float zero = 0;
            apply(where_, by_key(masks.kept, head, block), scores, {&zero, 0, true});
        }
        if (masks.shifts != nullptr) {
            apply(shift_, scores, by_key(masks.shifts, head, block));
        }
        for (int64_t i = 0; op_.causal && i < block.queries; ++i) {
            hide_unreached(block.scores + i, block.stride, block.keys,
                           reach_of(block.first_query + i, head.length));
        }
    }

    static void hide_unreached(float* scores, int64_t stride, KeyRange keys, KeyRange reach) {
        for (const KeyRange hidden : {KeyRange{keys.first, std::min(reach.first, keys.end)},
                                      KeyRange{std::max(reach.end, keys.first), keys.end}}) {
            for (int64_t key = hidden.first; key < hidden.end; ++key) {
                scores[(key - keys.first) * stride] = -infinity;
            }
        }
    }

    /// One query by itself, with every rule for infinities and NaN.
    void run_query(const QueryHead& head, int64_t query) const {
        const KeyRange keys = keys_for(head, query, query);
        const int64_t count = keys.end - keys.first;
        const Masks masks = masks_at(head, query, keys.first);
        float* scores = head.at(scratch_.scores);
        std::copy_n(query_at(head, query), g_.head_dim, head.at(0));
        scale_by(op_.scale, head.at(0), g_.head_dim);
        isa_.dot_rows(read(head, 1, keys), head.at(0), scores);
        cap(scores, count);
        const auto is_masked_out = [&](int64_t i) {
            return hides() && masks.shifts != nullptr && masks.shifts[i * key_stride_] == -infinity;
        };
        for (int64_t i = 0; masks.shifts != nullptr && i < count; ++i) {
            const bool is_replaced = masks.kept != nullptr && masks.kept[i * key_stride_] == 0;
            scores[i] =
                (is_replaced || is_masked_out(i) ? 0 : scores[i]) + masks.shifts[i * key_stride_];
        }
        hide_unreached(scores, 1, keys, reach_of(query, head.length));
        scores[count] = sink_of(head.arguments, head.index);

        const auto is_hidden = [](float score) { return score == -infinity; };
        float* output = output_at(head, query);
        if (count == 0 || (hides() && std::all_of(scores, scores + count + 1, is_hidden))) {
            std::fill_n(output, g_.value_dim, 0.0F);
            return;
        }
        isa_.softmax(scores, scores, 1, count + 1, false);
        if (std::isnan(scores[0]) && op_.rule != Attention::Rule::nan_to_zero) {
            std::fill_n(output, g_.value_dim, scores[0]);
            return;
        }
        if (std::isnan(scores[0])) {
            std::fill_n(scores, count, 0.0F);
        }
        for (int64_t i = 0; i < count; ++i) {
            scores[i] = is_masked_out(i) ? -1 : scores[i];
        }
        isa_.weigh_rows(read(head, 2, keys), scores, output);
    }

    MapFunction where_;
    int64_t key_stride_;  ///< These two are the masks'.
    int64_t query_stride_;
    int64_t together_;  ///< The heads in a block.
    int64_t lone_;      ///< The last queries, if they are too few to be worth a vector.
    int64_t blocks_;
    Scratch scratch_;
};

}  // namespace

KernelPtr flash_attention(const Context& context, const Request& request) {
    const auto& op = std::get<Attention>(request.op);
    const AttentionGeometry g = op.geometry(request.inputs);
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots inputs = pipeline.inputs();
    for (size_t i = 3; has_masks_by_key(op, g) && i < 3 + static_cast<size_t>(g.masks); ++i) {
        const int rank = request.inputs[i].shape.rank();
        PerAxis axes;
        for (int axis = 0; axis < rank; ++axis) {
            axes.push_back(axis < rank - 2 ? axis : 2 * rank - 3 - axis);
        }
        inputs[i] = pipeline.pack(Transpose{axes}, i);
    }
    pipeline.add_output(std::make_unique<FlashAttention>(context, request), inputs);
    return pipeline.finish();
}

}  // namespace tandem::cpu
