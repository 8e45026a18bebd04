// Attention, a block of queries at a time, so that their scores never leave the cache.
#include <algorithm>
#include <cmath>

#include "drivers.hpp"

namespace tandem::cpu {
namespace {

constexpr int64_t block_rows = 48;
constexpr int64_t most_terms = 384;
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
          key_floats_(round_up(g_.keys, isa_.lanes) * g_.depth),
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
        const int64_t scores = std::min(block_rows, g_.queries) * g_.keys;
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
            multiply(queries + row * g_.query.token, g_.query.token, keys, scores, g_.keys,
                     {rows, g_.keys, g_.depth});
            to_probabilities(scores, mask, row, rows);
            multiply(scores, g_.keys, values, output + row * g_.output.token, g_.output.token,
                     {rows, g_.value_depth, g_.keys});
        }
    }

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
    }

    void pack_values(const float* source, float* target) const {
        for (int64_t column = 0; column < g_.value_depth; column += isa_.gemm_columns) {
            const int64_t columns = std::min<int64_t>(isa_.gemm_columns, g_.value_depth - column);
            const int64_t width = round_up(columns, isa_.lanes);
            for (int64_t key = 0; key < g_.keys; ++key, target += width) {
                std::copy_n(source + key * g_.value.token + column, columns, target);
                std::fill(target + columns, target + width, 0.0F);
            }
        }
    }

    /// `size` is the rows, the columns and the terms.
    void multiply(const float* a, int64_t a_stride, const float* b, float* c, int64_t c_stride,
                  std::array<int64_t, 3> size) const {
        const auto [rows, columns, terms] = size;
        for (int64_t term = 0; term < terms; term += most_terms) {
            isa_.gemm({a + term,
                       a_stride,
                       b,
                       c,
                       c_stride,
                       rows,
                       columns,
                       term,
                       std::min(most_terms, terms - term),
                       terms,
                       {nullptr, nullptr, -infinity, infinity},
                       false});
        }
    }

    void to_probabilities(float* scores, const float* mask, int64_t first_row, int64_t rows) const {
        const int64_t keys = g_.keys;
        for (int64_t row = first_row; row < first_row + rows; ++row, scores += keys) {
            const MapInput own{scores, 0, false};
            multiply_({1, keys, {own, {&op_.scale, 0, true}}, scores, 0, 0, 0});
            if (mask != nullptr) {
                add_({1, keys, {own, {mask + row * g_.mask.token, 0, false}}, scores, 0, 0, 0});
            }
            if (op_.causal) {
                std::fill(scores + std::clamp<int64_t>(row + *op_.causal + 1, 0, keys),
                          scores + keys, -infinity);
            }
            isa_.softmax(scores, scores, 1, keys, false);
            if (op_.nan_to_zero && std::isnan(scores[0])) {
                std::fill_n(scores, keys, 0.0F);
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
    int64_t key_floats_;
    int64_t value_floats_;
};

}  // namespace

KernelPtr prepare_attention(const Context& context, const Request& request) {
    return std::make_unique<AttentionKernel>(context, request);
}

}  // namespace tandem::cpu
