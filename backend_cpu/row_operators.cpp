// Norms and softmax. Rows of 16-bit floats are widened a few at a time, in each thread's cache.
#include "drivers.hpp"
#include "pipeline.hpp"

namespace tandem::cpu {
namespace {

class RowKernel final : public Kernel {
public:
    using Function =
        std::function<void(const Arguments&, const float* input, float* output, int64_t rows)>;

    /// `passes` is about how often the function goes over a row.
    RowKernel(const Context& context, const Request& request, int64_t passes, Function function)
        : threads_(context.threads),
          name_(std::holds_alternative<Norm>(request.op) ? "norm" : "softmax"),
          length_(request.output.shape[-1]),
          rows_(request.output.shape.count() / length_),
          passes_(passes),
          function_(std::move(function)) {
        if (const DType dtype = request.output.dtype; dtype != DType::f32) {
            widen_ = context.isa.cast(dtype, DType::f32);
            narrow_ = context.isa.cast(DType::f32, dtype);
        }
    }

    std::string name() const override { return name_; }
    size_t workspace_bytes() const override { return scratch_bytes() * threads_.count(); }

    void run(const Arguments& arguments) const override {
        threads_.split_among(
            Window::flat(rows_), passes_ * length_, [&](const Window& piece, int thread) {
                const int64_t first = piece[0].start * length_;
                widen_ != nullptr
                    ? run_widened(arguments, piece[0].start, piece[0].end, thread)
                    : function_(arguments, address<float>(arguments.inputs[0]) + first,
                                address<float>(arguments.output) + first, piece[0].extent());
            });
    }

private:
    int64_t rows_together() const { return std::max<int64_t>(2048 / length_, 1); }

    size_t scratch_bytes() const {
        return widen_ != nullptr ? aligned_size(2 * rows_together() * length_ * sizeof(float)) : 0;
    }

    void run_widened(const Arguments& arguments, int64_t first, int64_t end, int thread) const {
        float* inputs = address<float>(arguments.workspace + thread * scratch_bytes());
        float* results = inputs + rows_together() * length_;
        for (int64_t row = first; row < end; row += rows_together()) {
            const int64_t rows = std::min(rows_together(), end - row);
            const auto* input = address<std::uint16_t>(arguments.inputs[0]) + row * length_;
            auto* output = address<std::uint16_t>(arguments.output) + row * length_;
            widen_({1, rows * length_, {{input, 0, false}}, inputs, 0, 0, 0});
            function_(arguments, inputs, results, rows);
            narrow_({1, rows * length_, {{results, 0, false}}, output, 0, 0, 0});
        }
    }

    const Threads& threads_;
    const char* name_;
    int64_t length_;
    int64_t rows_;
    int64_t passes_;
    Function function_;
    MapFunction widen_ = nullptr;
    MapFunction narrow_ = nullptr;
};

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const Norm& op) {
    const auto normalise = [op, &isa = context.isa, length = request.output.shape[-1]](
                               const Arguments& arguments, const float* input, float* output,
                               int64_t rows) {
        const auto optional = [&](size_t i) {
            return i < arguments.inputs.size() ? address<float>(arguments.inputs[i]) : nullptr;
        };
        isa.normalise(
            {input, output, optional(1), optional(2), rows, length, op.epsilon, op.centred});
    };
    auto kernel = std::make_unique<RowKernel>(context, request, 2, normalise);
    if (request.output.dtype == DType::f32) {
        return kernel;
    }
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots inputs = pipeline.inputs();
    for (size_t i = 1; i < inputs.size(); ++i) {
        inputs[i] = request.inputs[i].dtype == DType::f32 ? i : pipeline.add(Cast{DType::f32}, {i});
    }
    pipeline.add_output(std::move(kernel), inputs);
    return pipeline.finish();
}

KernelPtr prepare_op(const Context& context, const Request& request, const Softmax& op) {
    const auto softmax = [op, &isa = context.isa, length = request.output.shape[-1]](
                             const Arguments&, const float* input, float* output, int64_t rows) {
        isa.softmax(input, output, rows, length, op.log);
    };
    return std::make_unique<RowKernel>(context, request, 4, softmax);
}

}  // namespace tandem::cpu
