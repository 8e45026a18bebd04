// Attention, a block of queries at a time, so that their scores never leave the cache.
#include <algorithm>
#include <bitset>
#include <cmath>

#include "drivers.hpp"

namespace tandem::cpu {
namespace {

constexpr int64_t block_rows = 48;
constexpr int64_t attention_kc = 384;
constexpr float infinity = std::numeric_limits<float>::infinity();

class AttentionKernel final : public Kernel {
public:
    AttentionKernel(const Context& context, const Request& request)
        : isa_(context.isa),
          micro_(micro_kernel_for(isa_)),
          threads_(context.threads),
          op_(std::get<Attention>(request.op)),
          g_(op_.geometry(request.inputs)),
          add_(isa_.binary(BinaryKind::add, DType::f32)),
          multiply_(isa_.binary(BinaryKind::multiply, DType::f32)),
          // Each part of a head packs its keys and values again, so there are few.
          parts_(std::min(ceil_div(g_.queries, block_rows),
                          ceil_div(int64_t{2} * threads_.count(), g_.batch * g_.heads))),
          pitch_(round_up(g_.keys, isa_.lanes)),
          key_floats_(pitch_ * g_.head_dim),
          value_floats_(round_up(g_.value_dim, isa_.lanes) * g_.keys) {}

    std::string name() const override { return "blocked attention"; }
    size_t workspace_bytes() const override { return threads_.count() * scratch_bytes(); }

    void run(const Arguments& arguments) const override {
        threads_.run(g_.batch * g_.heads * parts_, [&](int64_t task, int thread) {
            run_part(arguments, task / parts_, task % parts_,
                     address<float>(arguments.workspace + thread * scratch_bytes()));
        });
    }

private:
    /// One head's. Either may be null.
    struct Masks {
        const float* shifts;
        const std::uint8_t* kept;
    };

    bool hides() const { return op_.rule == Attention::Rule::hide; }

    int64_t keys_before_limit(int64_t query) const {
        return op_.causal ? std::clamp<int64_t>(query + *op_.causal + 1, 0, g_.keys) : g_.keys;
    }

    size_t scratch_bytes() const {
        const int64_t scores = std::min(block_rows, g_.queries) * pitch_;
        return aligned_size((key_floats_ + value_floats_ + scores) * sizeof(float));
    }

    void run_part(const Arguments& arguments, int64_t matrix, int64_t part, float* scratch) const {
        const int64_t batch = matrix / g_.heads;
        const int64_t head = matrix % g_.heads;
        const auto start = [&](Place place, const AttentionGeometry::Strides& strides,
                               int64_t own) {
            return address<float>(place) + strides.first + batch * strides.batch +
                   own * strides.head;
        };
        float* keys = scratch;
        float* values = keys + key_floats_;
        float* scores = values + value_floats_;
        pack_keys(start(arguments.inputs[1], g_.key, head / g_.group), keys);
        const float* plain_values = start(arguments.inputs[2], g_.value, head / g_.group);
        pack_values(plain_values, values);

        const float* queries = start(arguments.inputs[0], g_.query, head);
        const int64_t masks = batch * g_.mask.batch + head * g_.mask.head;
        const Masks mask{
            arguments.inputs.size() > 3 ? address<float>(arguments.inputs[3]) + masks : nullptr,
            arguments.inputs.size() > 4 ? address<std::uint8_t>(arguments.inputs[4]) + masks
                                        : nullptr};
        float* output = start(arguments.output, g_.output, head);
        for (int64_t row = part * block_rows; row < g_.queries; row += parts_ * block_rows) {
            const int64_t rows = std::min(block_rows, g_.queries - row);
            multiply(queries + row * g_.query.token, g_.query.token, keys, scores, pitch_,
                     {rows, pitch_, g_.head_dim});
            to_probabilities(scores, mask, row, rows);
            multiply(scores, pitch_, values, output + row * g_.output.token, g_.output.token,
                     {rows, g_.value_dim, g_.keys});
            for (int64_t i = 0; hides() && i < rows; ++i) {
                recompute_nan_row(row + i, scores + i * pitch_, mask, plain_values,
                                  output + (row + i) * g_.output.token);
            }
        }
    }

    /// They take the scale too.
    void pack_keys(const float* source, float* target) const {
        for (int64_t key = 0; key < g_.keys; key += micro_.nr) {
            const int64_t columns = std::min<int64_t>(micro_.nr, g_.keys - key);
            const int64_t width = round_up(columns, isa_.lanes);
            float* panel = target + key * g_.head_dim;
            if (columns < width) {
                std::fill_n(panel, width * g_.head_dim, 0.0F);
            }
            isa_.transpose(
                {source + key * g_.key.token, g_.key.token, panel, width, columns, g_.head_dim});
        }
        multiply_({1, key_floats_, {{target, 0, false}, {&op_.scale, 0, true}}, target, 0, 0, 0});
    }

    void pack_values(const float* source, float* target) const {
        for (int64_t column = 0; column < g_.value_dim; column += micro_.nr) {
            const int64_t columns = std::min<int64_t>(micro_.nr, g_.value_dim - column);
            const int64_t width = round_up(columns, isa_.lanes);
            float* panel = target + column * g_.keys;
            if (columns < width) {
                std::fill_n(panel, width * g_.keys, 0.0F);
            }
            isa_.copy({source + column, g_.value.token, panel, width, g_.keys, columns});
        }
    }

    void multiply(const float* a, int64_t lda, const float* b, float* c, int64_t ldc,
                  std::array<int64_t, 3> mnk) const {
        const auto [m, n, k] = mnk;
        for (int64_t k_begin = 0; k_begin < k; k_begin += attention_kc) {
            micro_.run({.a = a + k_begin,
                        .lda = lda,
                        .b = b,
                        .c = c,
                        .ldc = ldc,
                        .m = m,
                        .n = n,
                        .k_begin = k_begin,
                        .k = std::min(attention_kc, k - k_begin),
                        .k_total = k,
                        .accumulates = k_begin > 0});
        }
    }

    /// Puts 0 for the scores that their shifts replace.
    void drop_scores(float* scores, const Masks& mask, int64_t query) const {
        const int64_t keys = g_.keys;
        if (mask.kept != nullptr) {
            const std::uint8_t* kept = mask.kept + query * g_.mask.token;
            std::transform(scores, scores + keys, kept, scores,
                           [](float score, std::uint8_t keep) { return keep != 0 ? score : 0.0F; });
        }
        if (hides()) {
            std::transform(
                scores, scores + keys, mask.shifts + query * g_.mask.token, scores,
                [](float score, float shift) { return shift == -infinity ? 0.0F : score; });
        }
    }

    void to_probabilities(float* scores, const Masks& mask, int64_t first_row, int64_t rows) const {
        if (mask.shifts != nullptr) {
            for (int64_t row = 0; row < rows; ++row) {
                drop_scores(scores + row * pitch_, mask, first_row + row);
            }
            const MapInput shifts{mask.shifts + first_row * g_.mask.token, g_.mask.token, false};
            add_({rows, g_.keys, {{scores, pitch_, false}, shifts}, scores, pitch_, 0, 0});
        }
        std::bitset<block_rows> sees_nothing;
        for (int64_t row = 0; row < rows; ++row) {
            float* own = scores + row * pitch_;
            std::fill(own + keys_before_limit(first_row + row), own + pitch_, -infinity);
            sees_nothing[row] =
                hides() && std::all_of(own, own + pitch_, [](float x) { return x == -infinity; });
        }
        isa_.softmax(scores, scores, rows, pitch_, false);
        for (int64_t row = 0; row < rows; ++row) {
            float* own = scores + row * pitch_;
            if (sees_nothing[row] ||
                (op_.rule == Attention::Rule::nan_to_zero && std::isnan(*own))) {
                std::fill_n(own, pitch_, 0.0F);
            }
        }
    }

    /// A hidden value that is not finite has met a weight of 0, and made NaN. So a row with NaN is
    /// added up again, without the hidden keys.
    void recompute_nan_row(int64_t query, const float* weights, const Masks& mask,
                           const float* values, float* output) const {
        const int64_t head_dim = g_.value_dim;
        if (std::count_if(output, output + head_dim, [](float x) { return std::isnan(x); }) == 0) {
            return;
        }
        std::fill_n(output, head_dim, 0.0F);
        for (int64_t key = 0; key < keys_before_limit(query); ++key) {
            if (mask.shifts == nullptr || mask.shifts[query * g_.mask.token + key] != -infinity) {
                std::transform(output, output + head_dim, values + key * g_.value.token, output,
                               [weight = weights[key]](float sum, float value) {
                                   return sum + weight * value;
                               });
            }
        }
    }

    const IsaTable& isa_;
    const GemmMicroKernel& micro_;
    const Threads& threads_;
    Attention op_;
    AttentionGeometry g_;
    MapFunction add_;
    MapFunction multiply_;
    int64_t parts_;
    int64_t pitch_;  ///< Of the scores, whose rows are whole vectors.
    int64_t key_floats_;
    int64_t value_floats_;
};

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const Attention&) {
    return std::make_unique<AttentionKernel>(context, request);
}

}  // namespace tandem::cpu
