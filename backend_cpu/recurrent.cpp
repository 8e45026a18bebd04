// The time loop of recurrent layers. Threads take whole sequences if there are enough, and
// otherwise share the units of each step, so that each keeps its part of the weights in its own
// cache.
#include <algorithm>
#include <cmath>

#include "packing.hpp"

namespace tandem::cpu {
namespace {

void round_to_bytes(const float* row, float* rounded, int64_t length) {
    const auto [least, greatest] = std::minmax_element(row, row + length);
    const float lowest = std::min(*least, 0.0F);
    const float range = std::max(*greatest, 0.0F) - lowest;
    const float scale = range == 0 ? 1 : range / 255;
    // Adding this and taking it away rounds to even.
    constexpr float rounder = 0x1.8p23F;
    const float zero = -lowest / scale + rounder - rounder;
    std::transform(row, row + length, rounded, [&](float x) {
        return std::clamp(x / scale + rounder - rounder, -zero, 255 - zero) * scale;
    });
}

class RecurrentKernel final : public Kernel {
public:
    RecurrentKernel(const Context& context, const Request& request, const GemmMicroKernel& micro)
        : context_(context),
          micro_(micro),
          op_(std::get<Recurrent>(request.op)),
          g_(Recurrent::geometry(request.inputs)),
          plane_(g_.directions * g_.batch * g_.hidden) {
        constexpr int64_t least_work = 32 << 10;  // Multiply-adds that are worth a barrier.
        const int64_t threads = context.threads.count();
        chunks_ = std::min(ceil_div(threads, g_.directions), ceil_div(g_.batch, micro.mr));
        const int64_t slices =
            std::min({threads, ceil_div(g_.hidden, micro.nr),
                      g_.batch * op_.gates() * g_.hidden * g_.hidden / least_work});
        if (slices > chunks_ * g_.directions) {
            chunks_ = 1;
            slices_ = slices;
        }
    }

    std::string name() const override { return fmt::format("recurrent {}", context_.isa.name); }

    /// Two copies of h that take turns, the operand of a product, and the products.
    size_t workspace_bytes() const override { return (3 + op_.gates()) * plane_ * sizeof(float); }

    void run(const Arguments& arguments) const override {
        const float* initial = address<float>(arguments.inputs[2]);
        float* last = address<float>(arguments.output) + g_.steps * plane_;
        std::copy_n(initial, plane_, address<float>(arguments.workspace));
        std::copy_n(initial, op_.states() * plane_, last);
        const auto run_task = [&](int64_t task, int) {
            const auto [row, rows] = partition(g_.batch, 1, task % chunks_, chunks_);
            run_sequences(arguments, {task / chunks_, row, rows});
        };
        if (slices_ == 1) {
            context_.threads.run(g_.directions * chunks_, run_task);
        }
        for (int64_t direction = 0; slices_ > 1 && direction < g_.directions; ++direction) {
            run_task(direction, 0);
        }
        std::copy_n(address<float>(arguments.workspace) + g_.steps % 2 * plane_, plane_, last);
    }

private:
    struct Sequences {
        int64_t direction;
        int64_t row;
        int64_t rows;
    };

    void run_sequences(const Arguments& arguments, const Sequences& own) const {
        float* h = address<float>(arguments.workspace) + offset_of(own);
        for (int64_t step = 0; step < g_.steps; ++step) {
            for (int64_t row = 0; op_.rounds_state && row < own.rows; ++row) {
                round_to_bytes(h + step % 2 * plane_ + row * g_.hidden,
                               h + 2 * plane_ + row * g_.hidden, g_.hidden);
            }
            for (int phase = 0; phase < op_.phases(); ++phase) {
                context_.threads.run(slices_, [&](int64_t slice, int) {
                    const auto [unit, units] = partition(g_.hidden, micro_.nr, slice, slices_);
                    multiply(arguments, own, step, phase, unit, units);
                    advance(arguments, own, step, phase, unit, units);
                });
            }
        }
    }

    int64_t offset_of(const Sequences& own) const {
        return (own.direction * g_.batch + own.row) * g_.hidden;
    }

    float* products_of(const Arguments& arguments, const Sequences& own) const {
        return address<float>(arguments.workspace) + 3 * plane_ + offset_of(own) * op_.gates();
    }

    void multiply(const Arguments& arguments, const Sequences& own, int64_t step, int phase,
                  int64_t unit, int64_t units) const {
        const int64_t operand = phase == 1 || op_.rounds_state ? 2 : step % 2;
        const int64_t first = phase == 1 ? 2 : 0;
        const int64_t count = op_.phases() == 2 ? 2 - phase : op_.gates();
        const int64_t padded = round_up(g_.hidden, context_.isa.lanes);
        for (int64_t i = 0; i < count; ++i) {
            // Every other step goes backwards, and so starts on what is still in the cache.
            const int64_t gate = first + (step % 2 == 0 ? i : count - 1 - i);
            const int64_t column = (own.direction * op_.gates() + gate) * padded + unit;
            micro_.run(
                {.a = address<float>(arguments.workspace) + operand * plane_ + offset_of(own),
                 .lda = g_.hidden,
                 .b = address<float>(arguments.inputs[1]) + column * g_.hidden,
                 .c = products_of(arguments, own) + gate * g_.hidden + unit,
                 .ldc = op_.gates() * g_.hidden,
                 .m = own.rows,
                 .n = units,
                 .k = g_.hidden,
                 .k_total = g_.hidden});
        }
    }

    void advance(const Arguments& arguments, const Sequences& own, int64_t step, int phase,
                 int64_t unit, int64_t units) const {
        const int64_t time = op_.reverse || own.direction == 1 ? g_.steps - 1 - step : step;
        const int64_t width = op_.gates() * g_.hidden;
        const bool ends_step = phase + 1 == op_.phases();
        for (int64_t row = own.row; row < own.row + own.rows; ++row) {
            const Sequences one{own.direction, row, 1};
            float* state = address<float>(arguments.workspace) + offset_of(one) + unit;
            float* output = address<float>(arguments.output) + offset_of(one) + unit;
            const float* h = state + step % 2 * plane_;
            float* next = state + (ends_step ? 1 - step % 2 : 2) * plane_;
            if (time >= address<int64_t>(arguments.inputs[3])[row]) {
                std::copy_n(h, units, next);
                std::fill_n(output + time * plane_, units, 0.0F);
                continue;
            }
            const int64_t projection = (time * g_.batch + row) * g_.directions + own.direction;
            context_.isa.advance_cells(
                {.cell = &op_.cell,
                 .phase = phase,
                 .count = units,
                 .gate_stride = g_.hidden,
                 .projected = address<float>(arguments.inputs[0]) + projection * width + unit,
                 .products = products_of(arguments, one) + unit,
                 .vectors =
                     address<float>(arguments.inputs[4]) + own.direction * 3 * g_.hidden + unit,
                 .h = h,
                 .next = next,
                 .c = output + (g_.steps + op_.states() - 1) * plane_});
            std::copy_n(next, ends_step ? units : 0, output + time * plane_);
        }
    }

    Context context_;
    const GemmMicroKernel& micro_;
    Recurrent op_;
    RecurrentGeometry g_;
    int64_t plane_;  ///< The elements of one state of all the sequences.
    int64_t chunks_ = 1;
    int64_t slices_ = 1;
};

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const Recurrent& op) {
    const RecurrentGeometry g = Recurrent::geometry(request.inputs);
    const GemmMicroKernel& micro = context.micro_kernel();
    const int64_t matrices = g.directions * op.gates();
    return with_packed_operands(
        context, request, std::make_unique<RecurrentKernel>(context, request, micro),
        {micro, matrices, g.batch, g.hidden, g.hidden},
        {.matrices = matrices, .taps = 1, .run = g.hidden, .k_stride = 1, .n_stride = g.hidden});
}

}  // namespace tandem::cpu
