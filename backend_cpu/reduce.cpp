#include "drivers.hpp"
#include "reduce_stages.hpp"

namespace tandem::cpu {
namespace {

class ReduceKernel final : public Kernel {
public:
    ReduceKernel(const Context& context, const ReduceStage& stage)
        : threads_(context.threads),
          function_(context.isa.reduce(stage.kind, stage.dtype)),
          stage_(stage) {}

    std::string name() const override {
        return stage_.inner == 1 ? "reduce rows" : "reduce columns";
    }

    void run(const Arguments& arguments) const override {
        constexpr int64_t columns_together = 64;
        const bool rows = stage_.inner == 1;
        Window window = Window::of(rows ? Shape{stage_.parts, stage_.outer}
                                        : Shape{stage_.outer, stage_.parts, stage_.inner});
        window[0].step = rows ? 1 : columns_together;
        const int64_t cost = std::min(stage_.chunk, stage_.length) * window[0].step;
        threads_.split(window, cost, [&](const Window& piece) {
            piece.for_each_slice(1, [&](const Window& run) {
                const int64_t outer = rows ? run[0].start : run[2].start;
                reduce(arguments, outer, run[1].start, rows ? 0 : run[0].start, run[0].extent());
            });
        });
    }

private:
    void reduce(const Arguments& arguments, int64_t outer, int64_t part, int64_t inner,
                int64_t count) const {
        const bool rows = stage_.inner == 1;
        const auto size = static_cast<int64_t>(size_of(stage_.dtype));
        const int64_t first_term = part * stage_.chunk;
        const int64_t input = (outer * stage_.length + first_term) * stage_.inner + inner;
        const int64_t output = (outer * stage_.parts + part) * stage_.inner + inner;
        function_({.input = address(arguments.inputs[0]) + input * size,
                   .output = address(arguments.output) + output * size,
                   .output_stride = rows ? stage_.parts : 1,
                   .count = count,
                   .length = std::min(stage_.chunk, stage_.length - first_term),
                   .term_stride = stage_.inner,
                   .result_stride = rows ? stage_.length : 1,
                   .divisor = stage_.divisor});
    }

    const Threads& threads_;
    ReduceFunction function_;
    ReduceStage stage_;
};

int64_t chunk_for(const ReduceGeometry& geometry) { return geometry.inner == 1 ? 8192 : 256; }

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const Reduce&) {
    return prepare_reduce_stages(
        context.backend, request, chunk_for,
        [&](const ReduceStage& stage) { return std::make_unique<ReduceKernel>(context, stage); });
}

}  // namespace tandem::cpu
