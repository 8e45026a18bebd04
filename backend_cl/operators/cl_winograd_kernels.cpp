// 3 x 3 convolution by Winograd's F(2x2, 3x3), as kernels/winograd.h describes it.
#include "fusion/hooks.hpp"
#include "operators/cl_simple_kernel.hpp"
#include "pipeline.hpp"
#include "winograd_guard.hpp"

namespace tandem::opencl {
namespace {

constexpr int64_t planes = 18;

int64_t tiles_of(const SlidingWindow& conv) {
    return conv.batch * ceil_div(conv.y.output, 2) * ceil_div(conv.x.output, 2);
}

void define_guard(CLProgram& program) {
    using namespace winograd_guard;
    for (const auto& [name, value] : {std::pair("REACH", reach),
                                      {"MOST_OF_MEAN", most_of_mean},
                                      {"SHARE_OF_BIAS", share_of_bias},
                                      {"LEAST_INPUT_ENERGY", least_input_energy},
                                      {"LEAST_FILTER_ENERGY", least_filter_energy},
                                      {"FILTER_SCALE", filter_scale}}) {
        program.define(name, fmt::format("{:a}f", value));
    }
}

}  // namespace

bool has_winograd(const Request& request, const SlidingWindow& conv) {
    return is_float(request.inputs[0].dtype) && conv.suits_winograd() &&
           conv.input_channels >= 32 && conv.input_channels % 4 == 0 &&
           conv.output_channels % 4 == 0;
}

bool winograd_wins(const Request& request, const SlidingWindow& conv) {
    // In multiply-adds: moving one element of a transformed tile, and two more launches.
    constexpr int64_t element_cost = 48;
    constexpr int64_t launch_cost = 250'000'000;
    const int64_t filters = conv.input_channels * conv.output_channels;
    const int64_t tile_cost =
        planes * (filters + element_cost * (conv.input_channels + conv.output_channels));
    // The guard would send many outputs of sparse filters to the plain loop.
    HostBufferPtr weights;
    return tiles_of(conv) * tile_cost + launch_cost <
               conv.batch * conv.y.output * conv.x.output * 9 * filters &&
           !(request.constant(1) && request.constant(1)->filter_traits(weights).is_sparse);
}

KernelPtr winograd_kernel(CLContext& context, const Request& request, const SlidingWindow& conv) {
    const int64_t tiles = tiles_of(conv);
    const int64_t inputs = conv.input_channels;
    const int64_t outputs = conv.output_channels;
    const SlidingArguments geometry(conv);
    const auto program_of = [&](const char* name) {
        CLProgram program = CLProgram::built_in(name);
        define_index(program, std::max(request.inputs[0].shape.count(),
                                       planes * std::max(inputs * outputs,
                                                         tiles * std::max(inputs, outputs))));
        define_guard(program);
        return program.define("STORED", request.output.dtype);
    };
    const auto transform = [&](const char* name, int64_t items) {
        return simple_kernel(context, program_of(name), {items},
                             [geometry](ArgumentBinder& bind, const Arguments& a) {
                                 bind(a.inputs[0], a.output, geometry);
                             });
    };

    Pipeline pipeline(context.backend, request);
    const Pipeline::Slot filters =
        pipeline.pack("winograd", transform("winograd_filter", inputs * outputs), 1,
                      {DType::f32, {planes, inputs, outputs}});
    const Pipeline::Slot patches = pipeline.add(transform("winograd_input", tiles * inputs / 4),
                                                {0}, {DType::f32, {planes, tiles, inputs}});
    Pipeline::Slots slots = pipeline.inputs();
    slots.push_back(pipeline.add(MatMul{}, {patches, filters}));

    const SplitEpilogue epilogue(with_bias(request.epilogue));
    CLProgram program = program_of("winograd_output");
    define_epilogue(program, epilogue, request.inputs, request.output.dtype, true);
    add_hooks(program, request, {.stores = true});
    // The term error is as far as the guard lets an input meet weights that it has no term with.
    pipeline.add_output(
        simple_kernel(context, program, {.items = tiles * outputs / 4, .term_error = 0x1p-15},
                      [=](ArgumentBinder& bind, const Arguments& a) {
                          bind(a.inputs.back(), a.inputs[0], a.inputs[1], a.output, geometry,
                               EpilogueArguments{epilogue, a.inputs});
                      }),
        slots);
    return pipeline.finish();
}

}  // namespace tandem::opencl
