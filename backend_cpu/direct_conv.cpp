// Which convolutions are direct, and how their weights are packed.
#include "direct_conv.hpp"

#include "fail.hpp"
#include "pipeline.hpp"

namespace tandem::cpu {
namespace {

/// Packs the weights of one vector, from the filters of its outputs.
void pack_vector(const SlidingWindow& conv, const DirectLayout& layout, int64_t lanes,
                 const float* filters, int64_t outputs, float* target) {
    const bool holds_inputs = layout.lanes == DirectLanes::inputs;
    const int64_t inputs = conv.input_channels / conv.groups;
    const int64_t taps = conv.y.kernel * conv.x.kernel;
    const int64_t lane_stride = holds_inputs ? taps : inputs * taps;
    for (int64_t x = 0; x < conv.x.kernel; x += layout.width) {
        for (int64_t y = 0; y < conv.y.kernel; ++y) {
            for (int64_t member = 0; member < layout.members; ++member) {
                const int64_t input = holds_inputs ? member * lanes : member;
                const int64_t used = holds_inputs ? inputs - input : outputs;
                const float* source = filters + input * taps + y * conv.x.kernel + x;
                for (int64_t tap = 0; tap < layout.width; ++tap) {
                    for (int64_t lane = 0; lane < lanes; ++lane) {
                        *target++ = lane < used ? source[lane * lane_stride + tap] : 0;
                    }
                }
            }
        }
    }
}

}  // namespace

std::optional<DirectLayout> direct_layout(const SlidingWindow& conv, int64_t lanes) {
    const int64_t inputs = conv.input_channels / conv.groups;
    const int64_t outputs = conv.output_channels / conv.groups;
    const int64_t taps = conv.y.kernel * conv.x.kernel;
    if (inputs == 0 || conv.x.output < 4 || (is_pointwise(conv) && conv.groups == 1)) {
        return std::nullopt;
    }
    const int64_t width =
        conv.x.kernel % 3 == 0 && conv.x.stride <= 2 && conv.x.dilation == 1 ? 3 : 1;

    // Costs count the vector operations for one pixel of a group. Loads of whole vectors make those
    // of a dot product half as dear again.
    const int64_t groups = std::clamp<int64_t>(lanes / std::max(inputs, outputs), 1, conv.groups);
    constexpr int64_t fold_cost = 8;
    const int64_t dot_cost = outputs * (ceil_div(inputs, lanes) * taps + fold_cost);
    if (3 * dot_cost * groups < 2 * ceil_div(outputs, lanes) * inputs * taps) {
        return DirectLayout{DirectLanes::inputs, 1, 1, ceil_div(inputs, lanes), width};
    }
    if (groups > 1) {
        return DirectLayout{DirectLanes::groups, groups, outputs, inputs, width};
    }
    // Each run of pixels reads all the weights again.
    constexpr int64_t most_weights = 1 << 16;
    // Without AVX-512, a run is shorter and a GEMM's panel is soon full.
    const int64_t most_vectors = width == 1 ? 1 : lanes == 16 || conv.groups > 1 ? 4 : 2;
    if (outputs <= most_vectors * lanes && outputs * inputs * taps <= most_weights &&
        (taps > 1 || outputs < lanes)) {
        return DirectLayout{DirectLanes::outputs, 1, lanes, inputs, width};
    }
    return std::nullopt;
}

KernelPtr direct_conv_kernel(const Context& context, const Request& request,
                             const SlidingWindow& conv, const DirectLayout& layout) {
    const int64_t lanes = context.isa.lanes;
    const int64_t outputs = conv.output_channels / conv.groups;
    const int64_t per_bundle = ceil_div(outputs, layout.outputs);
    const int64_t vectors = ceil_div(conv.groups, layout.groups) * per_bundle;
    const int64_t vector_size = conv.y.kernel * conv.x.kernel * layout.members * lanes;
    const auto pack = [=, &threads = context.threads](const Arguments& arguments) {
        threads.run(vectors, [&](int64_t vector, int) {
            const int64_t group = vector / per_bundle * layout.groups;
            const int64_t output = vector % per_bundle * layout.outputs;
            const int64_t held = std::min(layout.groups, conv.groups - group) *
                                 std::min(layout.outputs, outputs - output);
            const int64_t first = (group * outputs + output) * gemm_k_of(conv);
            pack_vector(conv, layout, lanes, address<float>(arguments.inputs[0]) + first, held,
                        address<float>(arguments.output) + vector * vector_size);
        });
    };

    Pipeline pipeline(context.backend, request);
    Pipeline::Slots inputs = pipeline.inputs();
    const std::string form = fmt::format("direct {} {} {} {} {}", static_cast<int>(layout.lanes),
                                         conv.groups, layout.groups, layout.width, lanes);
    inputs[1] =
        pipeline.pack(form, kernel_of("pack", pack), 1, {DType::f32, {vectors, vector_size}});
    pipeline.add_output(direct_stencil_kernel(context, request, conv, layout), inputs);
    return pipeline.finish();
}

}  // namespace tandem::cpu
