// Convolution as filters times an explicit im2col matrix. The filters are then A, which is not
// packed. That pays where they are not constant and outweigh the patches, as in an eager call.
#include "drivers.hpp"
#include "fail.hpp"
#include "pipeline.hpp"

namespace tandem::cpu {
namespace {

/// One channel's rows of the matrix: a row for each tap, and a column for each output pixel.
void unfold_plane(const SlidingAxis& y, const SlidingAxis& x, const float* plane, float* rows) {
    std::fill_n(rows, y.kernel * x.kernel * y.output * x.output, 0.0F);
    for (int64_t tap = 0; tap < y.kernel * x.kernel; ++tap, rows += y.output * x.output) {
        const auto [top, bottom] = outputs_reaching(y, tap / x.kernel);
        const auto [left, right] = outputs_reaching(x, tap % x.kernel);
        const int64_t origin = (tap / x.kernel * y.dilation - y.pad_start) * x.input +
                               tap % x.kernel * x.dilation - x.pad_start;
        for (int64_t line = top; line < bottom; ++line) {
            for (int64_t column = left; column < right; ++column) {
                rows[line * x.output + column] =
                    plane[origin + line * y.stride * x.input + column * x.stride];
            }
        }
    }
}

KernelPtr im2col_kernel(const Threads& threads, const SlidingWindow& g) {
    const int64_t size = g.y.kernel * g.x.kernel * g.y.output * g.x.output;
    return kernel_of("im2col", [=, &threads](const Arguments& arguments) {
        threads.split(
            Window::flat(g.batch * g.input_channels), 4 * size, [&](const Window& planes) {
                for (int64_t i = planes[0].start; i < planes[0].end; ++i) {
                    unfold_plane(g.y, g.x,
                                 address<float>(arguments.inputs[0]) + i * g.y.input * g.x.input,
                                 address<float>(arguments.output) + i * size);
                }
            });
    });
}

}  // namespace

bool im2col_wins(const Context& context, const Request& request, const SlidingWindow& conv) {
    // Packing the filters takes about as long as this many more columns do.
    constexpr int64_t packing_columns = 32;
    const int64_t pixels = conv.y.output * conv.x.output;
    const int64_t columns = round_up(pixels, context.isa.lanes);
    return request.inputs[0].dtype == DType::f32 && !request.constant(1) &&
           request.epilogue.empty() && request.fused_steps == nullptr && conv.groups == 1 &&
           conv.input_channels > 0 && conv.batch * columns <= conv.output_channels &&
           conv.batch * (columns - pixels) <= packing_columns;
}

KernelPtr prepare_im2col_conv(const Context& context, const Request& request,
                              const SlidingWindow& conv) {
    const bool is_channels_last =
        std::get<Conv>(request.op).options.layout == Layout::channels_last;
    const int rank = request.output.shape.rank();
    const int64_t outputs = conv.output_channels;
    const int64_t pixels = conv.y.output * conv.x.output;
    const TensorType filters{DType::f32, {outputs, gemm_k_of(conv)}};
    const TensorType patches{DType::f32, {conv.batch, gemm_k_of(conv), pixels}};
    const TensorType sums{DType::f32, {conv.batch, outputs, pixels}};
    const auto kernel = [&](const Op& op, const TensorType& a, const TensorType& b) {
        return context.backend.prepare({op, std::array{a, b}, sums});
    };

    Pipeline pipeline(context.backend, request);
    Pipeline::Slot slot =
        is_channels_last ? pipeline.add(Transpose{to_channels_first(rank)}, {0}) : 0;
    if (!is_pointwise(conv)) {
        slot = pipeline.add(im2col_kernel(context.threads, conv), {slot}, patches);
    }
    slot = pipeline.add(kernel(MatMul{}, filters, patches), {1, slot}, sums);
    KernelPtr add_bias = kernel(Binary{BinaryKind::add}, sums, {DType::f32, {outputs, 1}});
    if (is_channels_last) {
        pipeline.add_output(Transpose{{0, 2, 1}},
                            {pipeline.add(std::move(add_bias), {slot, 2}, sums)});
    } else {
        pipeline.add_output(std::move(add_bias), {slot, 2});
    }
    return pipeline.finish();
}

}  // namespace tandem::cpu
