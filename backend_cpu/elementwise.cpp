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
          output_size_(static_cast<int64_t>(size_of(request.output.dtype))),
          columns_(columns_for(request)) {
        for (size_t i = 0; i < inputs_; ++i) {
            input_sizes_[i] = static_cast<int64_t>(size_of(request.inputs[i].dtype));
        }
        if (const auto* unary = std::get_if<Unary>(&request.op)) {
            alpha_ = unary->alpha;
            beta_ = unary->beta;
        }
        if (!request.epilogue.empty()) {
            chain_.emplace(context.isa, request, request.epilogue, columns_, TileSteps::none);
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
                for_each_block(
                    broadcast_.output().first(piece), piece.steps(), columns_,
                    [&](const OutputBlock& part) { chain_->after_store(arguments, part); });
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
    int64_t columns_;
    std::array<int64_t, Broadcast::max_inputs> input_sizes_{};
    float alpha_ = 0;
    float beta_ = 0;
    std::optional<EpilogueRunner> chain_;
};

}  // namespace

KernelPtr prepare_elementwise(const Context& context, const Request& request) {
    const TensorTypes inputs = request.own_inputs();
    return std::make_unique<ElementwiseKernel>(
        context, request,
        map_function(context.isa, request.op, inputs.front().dtype, inputs.back().dtype));
}

KernelPtr prepare_chain(const Context& context, const Request& request) {
    const int64_t count = request.output.shape.count();
    const auto is_row = [&](const TensorType& input) {
        return input.shape.count() > 1 && input.shape.count() < count;
    };
    const int64_t columns =
        std::ranges::any_of(request.inputs, is_row) ? request.output.shape[-1] : count;
    MapChain chain(context.isa, columns);
    const auto* fused = std::get_if<Fused>(&request.op);
    fused != nullptr ? chain.apply(*fused->steps, fused->steps->nodes.size() - 1)
                     : chain.apply(request);

    const size_t size = size_of(request.output.dtype);
    return kernel_of(fused != nullptr ? "chain" : name_of(request.op), [=](Arguments arguments) {
        arguments.fused = &arguments;
        context.threads.split(Window::flat(count), 2, [&](const Window& piece) {
            for_each_block(piece[0].start, piece[0].extent(), columns, [&](const OutputBlock& at) {
                const Place target = arguments.output + (at.row * columns + at.column) * size;
                chain.run(arguments, at, {}, {address(target), columns});
            });
        });
    });
}

}  // namespace tandem::cpu
