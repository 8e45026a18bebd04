// Attention, a block of queries at a time, so that their scores never leave the cache.
#include <algorithm>
#include <cmath>

#include "drivers.hpp"

namespace tandem::cpu {
namespace {

constexpr int64_t block_rows = 48;
constexpr int64_t terms_at_once = 384;
constexpr float infinity = std::numeric_limits<float>::infinity();

class AttentionKernel final : public Kernel {
public:
    AttentionKernel(const Context& context, const Request& request)
        : isa_(context.isa),
          threads_(context.threads),
          op_(std::get<Attention>(request.op)),
          g_(op_.geometry(request.inputs)),
          add_(isa_.binary(BinaryKind::add, DType::f32)),
          multiply_(isa_.binary(BinaryKind::multiply, DType::f32)),
          // Each part of a head packs its keys and values again, so there are few.
          parts_(std::min(ceil_div(g_.queries, block_rows),
                          ceil_div(int64_t{2} * threads_.count(), g_.batch * g_.heads))),
          pitch_(round_up(g_.keys, isa_.lanes)),
          key_floats_(pitch_ * g_.depth),
          value_floats_(round_up(g_.value_depth, isa_.lanes) * g_.keys) {}

    std::string name() const override { return "blocked attention"; }
    size_t workspace_bytes() const override { return threads_.count() * scratch_bytes(); }

    void run(const Arguments& arguments) const override {
        threads_.run(g_.batch * g_.heads * parts_, [&](int64_t task, int thread) {
            run_part(arguments, task / parts_, task % parts_,
                     address<float>(arguments.workspace + thread * scratch_bytes()));
        });
    }

private:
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
        pack_values(start(arguments.inputs[2], g_.value, head / g_.group), values);

        const float* queries = start(arguments.inputs[0], g_.query, head);
        const float* mask =
            arguments.inputs.size() > 3 ? start(arguments.inputs[3], g_.mask, head) : nullptr;
        float* output = start(arguments.output, g_.output, head);
        for (int64_t row = part * block_rows; row < g_.queries; row += parts_ * block_rows) {
            const int64_t rows = std::min(block_rows, g_.queries - row);
            multiply(queries + row * g_.query.token, g_.query.token, keys, scores, pitch_,
                     {rows, pitch_, g_.depth});
            to_probabilities(scores, mask, row, rows);
            multiply(scores, pitch_, values, output + row * g_.output.token, g_.output.token,
                     {rows, g_.value_depth, g_.keys});
        }
    }

    /// They take the scale too.
    void pack_keys(const float* source, float* target) const {
        for (int64_t key = 0; key < g_.keys; key += isa_.gemm_columns) {
            const int64_t columns = std::min<int64_t>(isa_.gemm_columns, g_.keys - key);
            const int64_t width = round_up(columns, isa_.lanes);
            float* panel = target + key * g_.depth;
            if (columns < width) {
                std::fill_n(panel, width * g_.depth, 0.0F);
            }
            isa_.transpose(
                {source + key * g_.key.token, g_.key.token, panel, width, columns, g_.depth});
        }
        multiply_({1, key_floats_, {{target, 0, false}, {&op_.scale, 0, true}}, target, 0, 0, 0});
    }

    void pack_values(const float* source, float* target) const {
        for (int64_t column = 0; column < g_.value_depth; column += isa_.gemm_columns) {
            const int64_t columns = std::min<int64_t>(isa_.gemm_columns, g_.value_depth - column);
            const int64_t width = round_up(columns, isa_.lanes);
            float* panel = target + column * g_.keys;
            if (columns < width) {
                std::fill_n(panel, width * g_.keys, 0.0F);
            }
            isa_.copy({source + column, g_.value.token, panel, width, g_.keys, columns});
        }
    }

    /// `size` is the rows, the columns and the terms.
    void multiply(const float* a, int64_t a_stride, const float* b, float* c, int64_t c_stride,
                  std::array<int64_t, 3> size) const {
        const auto [rows, columns, terms] = size;
        for (int64_t term = 0; term < terms; term += terms_at_once) {
            isa_.gemm({.a = a + term,
                       .a_stride = a_stride,
                       .b = b,
                       .c = c,
                       .c_stride = c_stride,
                       .rows = rows,
                       .columns = columns,
                       .first_term = term,
                       .depth = std::min(terms_at_once, terms - term),
                       .all_terms = terms,
                       .adds = term > 0});
        }
    }

    void to_probabilities(float* scores, const float* mask, int64_t first_row, int64_t rows) const {
        if (mask != nullptr) {
            const MapInput shifts{mask + first_row * g_.mask.token, g_.mask.token, false};
            add_({rows, g_.keys, {{scores, pitch_, false}, shifts}, scores, pitch_, 0, 0});
        }
        for (int64_t row = 0; row < rows; ++row) {
            const int64_t seen = op_.causal ? first_row + row + *op_.causal + 1 : g_.keys;
            std::fill(scores + row * pitch_ + std::clamp<int64_t>(seen, 0, g_.keys),
                      scores + (row + 1) * pitch_, -infinity);
        }
        isa_.softmax(scores, scores, rows, pitch_, false);
        for (int64_t row = 0; op_.nan_to_zero && row < rows; ++row) {
            if (std::isnan(scores[row * pitch_])) {
                std::fill_n(scores + row * pitch_, pitch_, 0.0F);
            }
        }
    }

    const IsaTable& isa_;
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

KernelPtr prepare_attention(const Context& context, const Request& request) {
    return std::make_unique<AttentionKernel>(context, request);
}

}  // namespace tandem::cpu
