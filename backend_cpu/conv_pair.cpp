// A pointwise convolution into a depthwise one. Each thread goes down its own rows of the output,
// and makes the rows in the middle as it needs them, in a strip that stays in its cache.
#include <cstring>

#include "packing.hpp"

namespace tandem::cpu {
namespace {

class ConvPairKernel final : public Kernel {
public:
    ConvPairKernel(const Context& context, const Request& request, const ConvPair& op)
        : context_(context),
          micro_(context.micro_kernel()),
          conv_(op.depthwise.geometry(ConvPair::depthwise_inputs(request.inputs))),
          channels_(conv_.input_channels),
          k_(request.inputs[0].shape[-1]),
          depthwise_(context.isa.depthwise(conv_.x)),
          pointwise_epilogue_(context.isa, request,
                              with_bias(op.between ? Epilogue{*op.between} : Epilogue{}),
                              channels_),
          depthwise_epilogue_(context.isa, request, with_bias(request.epilogue, 4), channels_),
          row_floats_(conv_.x.input * channels_),
          span_(span_of(conv_.y)),
          strip_rows_(std::min(conv_.y.input, std::max(span_ + conv_.y.stride,
                                                       context.caches.l2 / 3 / 4 / row_floats_))) {}

    std::string name() const override { return "pointwise gemm into depthwise"; }

    size_t workspace_bytes() const override { return strip_bytes() * context_.threads.count(); }

    void run(const Arguments& arguments) const override {
        const int64_t rows = conv_.batch * conv_.y.output;
        const int64_t parts = std::min<int64_t>(rows, context_.threads.count());
        // Each piece makes the rows at its edge again.
        const bool tapers = parts > 1 && rows / parts * conv_.y.stride >= 8 * span_;
        const int64_t pieces = tapers ? tapered_pieces : 1;
        context_.threads.run(parts * pieces, [&](int64_t task, int thread) {
            const auto share = partition(rows, 1, task / pieces, parts);
            auto [row, left] = tapers ? tapered(share, 1, task % pieces) : share;
            while (left > 0) {
                const int64_t y = row % conv_.y.output;
                const int64_t count = std::min(left, conv_.y.output - y);
                run_band(arguments, row / conv_.y.output, y, y + count,
                         arguments.workspace + strip_bytes() * thread);
                row += count;
                left -= count;
            }
        });
    }

private:
    size_t strip_bytes() const { return aligned_size(strip_rows_ * row_floats_ * sizeof(float)); }

    void run_band(const Arguments& arguments, int64_t image, int64_t first_y, int64_t end_y,
                  Place strip) const {
        float* const values = address<float>(strip);
        SlidingWindow held = conv_;  // The depthwise kernel takes the strip for its whole image.
        int64_t top = 0;
        int64_t bottom = 0;
        for (int64_t y = first_y; y < end_y; ++y) {
            if (y == first_y || input_under(conv_.y, y, span_) > bottom) {
                const int64_t next = input_under(conv_.y, y, 0);
                const int64_t kept = std::max<int64_t>(bottom - next, 0);
                if (kept > 0) {
                    std::memmove(values, values + (next - top) * row_floats_,
                                 kept * row_floats_ * sizeof(float));
                }
                top = next;
                bottom = std::min(top + strip_rows_, input_under(conv_.y, end_y - 1, span_));
                make_rows(arguments, image * conv_.y.input + top + kept, bottom - top - kept,
                          strip + kept * row_floats_ * sizeof(float));
                held.y.input = bottom - top;
                held.y.pad_start = conv_.y.pad_start + top;
            }
            const OutputBlock block{(image * conv_.y.output + y) * conv_.x.output, conv_.x.output,
                                    0, channels_};
            depthwise_({.geometry = &held,
                        .image = values,
                        .output = address<float>(arguments.output) + block.row * channels_,
                        .y = y,
                        .first_x = 0,
                        .last_x = conv_.x.output,
                        .weights = address<float>(arguments.inputs[3]),
                        .epilogue = depthwise_epilogue_.in_registers(arguments, block),
                        .count_padding = false});
            depthwise_epilogue_.after_store(arguments, block);
        }
    }

    void make_rows(const Arguments& arguments, int64_t first, int64_t rows, Place target) const {
        const Arguments into_strip{arguments.inputs, target};
        const OutputBlock block{0, rows * conv_.x.input, 0, channels_};
        const TileEpilogue epilogue = pointwise_epilogue_.in_registers(into_strip, block);
        micro_.run({.a = address<float>(arguments.inputs[0]) + first * conv_.x.input * k_,
                    .lda = k_,
                    .b = address<float>(arguments.inputs[1]),
                    .c = address<float>(target),
                    .ldc = channels_,
                    .m = block.rows,
                    .n = channels_,
                    .k = k_,
                    .k_total = k_,
                    .epilogue = &epilogue,
                    .rows_first = k_ * channels_ * 4 <= context_.caches.l2 / 8});
        pointwise_epilogue_.after_store(into_strip, block);
    }

    Context context_;
    const GemmMicroKernel& micro_;
    SlidingWindow conv_;  ///< The depthwise one.
    int64_t channels_;
    int64_t k_;
    StencilFunction depthwise_;
    EpilogueRunner pointwise_epilogue_;
    EpilogueRunner depthwise_epilogue_;
    int64_t row_floats_;
    int64_t span_;
    int64_t strip_rows_;
};

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const ConvPair& op) {
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots inputs = pipeline.inputs();
    inputs[3] = pipeline.pack(Transpose{to_outputs_last(request.output.shape.rank())}, 3);
    pipeline.add_output(std::make_unique<ConvPairKernel>(context, request, op), inputs);

    const int64_t k = request.inputs[0].shape[-1];
    return with_packed_operands(context, request, pipeline.finish(),
                                {context.micro_kernel(), 1, 1, request.output.shape[-1], k},
                                {.matrices = 1, .taps = 1, .run = k, .k_stride = 1, .n_stride = k});
}

}  // namespace tandem::cpu
