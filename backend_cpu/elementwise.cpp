#include <algorithm>

#include "epilogue_runner.hpp"

namespace tandem::cpu {
namespace {

/// Unless an operand is one row, the whole output can be seen as one.
int64_t columns_for(const Request& request) {
    return reads_a_row(request.epilogue) ? request.output.shape[-1] : request.output.shape.count();
}

class ElementwiseKernel final : public Kernel {
public:
    ElementwiseKernel(const Context& context, const Request& request, MapFunction function)
        : threads_(context.threads),
          function_(function),
          name_(name_of(request.op)),
          inputs_(request.own_inputs().size()),
          broadcast_(request.own_inputs(), request.output.shape),
          output_size_(static_cast<int64_t>(size_of(request.output.dtype))) {
        for (size_t i = 0; i < inputs_; ++i) {
            input_sizes_[i] = static_cast<int64_t>(size_of(request.inputs[i].dtype));
        }
        if (const auto* unary = std::get_if<Unary>(&request.op)) {
            alpha_ = unary->alpha;
            beta_ = unary->beta;
        }
        if (!request.epilogue.empty()) {
            chain_.emplace(context.isa, request.epilogue, columns_for(request), false);
        }
    }

    std::string name() const override { return name_; }

    void run(const Arguments& arguments) const override {
        threads_.split(broadcast_.window, 1, [&](const Window& piece) {
            piece.for_each_slice(2, [&](const Window& block) {
                chain_ ? run_chain(arguments, block) : function_(map(arguments, block));
            });
        });
    }

private:
    /// A chain's operators take turns on pieces that stay in the L1 cache.
    void run_chain(const Arguments& arguments, const Window& block) const {
        constexpr int64_t most = 2048;
        const int64_t width = block[0].extent();
        const int64_t rows =
            width == broadcast_.window[0].end ? std::max<int64_t>(most / width, 1) : 1;
        Window piece = block;
        for (piece[1].start = block[1].start; piece[1].start < block[1].end;
             piece[1].start += rows) {
            piece[1].end = std::min(piece[1].start + rows, block[1].end);
            for (piece[0].start = block[0].start; piece[0].start < block[0].end;
                 piece[0].start += most) {
                piece[0].end = std::min(piece[0].start + most, block[0].end);
                function_(map(arguments, piece));
                chain_->after_store(arguments, broadcast_.output().first(piece), piece.steps());
            }
        }
    }

    Map map(const Arguments& arguments, const Window& block) const {
        const View& output = broadcast_.output();
        Map map{.rows = block[1].extent(),
                .columns = block[0].extent(),
                .inputs = {},
                .output = address(arguments.output) + output.first(block) * output_size_,
                .output_stride = output.strides[1],
                .alpha = alpha_,
                .beta = beta_};
        for (size_t i = 0; i < inputs_; ++i) {
            const View& input = broadcast_.input(i);
            map.inputs[i] = {address(arguments.inputs[i]) + input.first(block) * input_sizes_[i],
                             input.strides[1], input.strides[0] == 0};
        }
        return map;
    }

    const Threads& threads_;
    MapFunction function_;
    const char* name_;
    size_t inputs_;
    Broadcast broadcast_;
    int64_t output_size_;
    std::array<int64_t, Broadcast::max_inputs> input_sizes_{};
    float alpha_ = 0;
    float beta_ = 0;
    std::optional<EpilogueRunner> chain_;
};

MapFunction function_for(const IsaTable& isa, const Request& request) {
    const DType dtype = request.own_inputs().back().dtype;
    return std::visit(
        Overloaded{[&](const Unary& op) { return isa.unary(op.kind, dtype); },
                   [&](const Binary& op) { return isa.binary(op.kind, dtype); },
                   [&](const Cast& op) { return isa.cast(dtype, op.to); },
                   [&](const Quantize& op) { return isa.quantize(op.to); },
                   [&](const Dequantize&) { return isa.dequantize(request.inputs[0].dtype); },
                   [&](const auto&) { return isa.where(bits_type(dtype)); }},
        request.op);
}

}  // namespace

KernelPtr prepare_elementwise(const Context& context, const Request& request) {
    return std::make_unique<ElementwiseKernel>(context, request,
                                               function_for(context.isa, request));
}

}  // namespace tandem::cpu
