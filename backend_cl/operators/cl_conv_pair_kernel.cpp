// The host's side of kernels/conv_pair.cl.
#include "operators/cl_simple_kernel.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

constexpr int64_t square_side = 16;

/// With a larger kernel, too much of each square would be made again for its neighbours.
bool suits_pair_kernel(int64_t k, const SlidingWindow& conv) {
    const auto is_plain = [&](const SlidingAxis& axis) {
        return axis.kernel == 3 && axis.stride == conv.x.stride && axis.stride <= 2 &&
               axis.dilation == 1 && axis.input > 0;
    };
    return k % 4 == 0 && conv.input_channels % 4 == 0 && is_plain(conv.x) && is_plain(conv.y);
}

int64_t squares_along(const SlidingAxis& axis) {
    return ceil_div(axis.output, (square_side - axis.kernel) / axis.stride + 1);
}

KernelPtr pair_kernel(CLContext& context, const Request& request, const SlidingWindow& conv,
                      int64_t quads, int64_t items) {
    const Unary between = std::get<ConvPair>(request.op)
                              .between.value_or(Unary{UnaryKind::clip, -INFINITY, INFINITY});
    const SplitEpilogue epilogue(with_bias(request.epilogue, 4));
    const int64_t k = request.inputs[0].shape[-1];
    const int64_t down = squares_along(conv.y);
    const int64_t across = squares_along(conv.x);
    const int64_t slices = ceil_div(conv.input_channels, 4 * quads);

    CLProgram program = program_for("conv_pair", request);
    define_epilogue(program, epilogue, request.inputs, request.output.dtype, true);
    program.define("ITEMS", items).define("QUADS", quads).define("SQUARE", square_side);
    program.define("SIDE", conv.x.kernel).define("STRIDE", conv.x.stride);
    program.define("BETWEEN", fmt::format("formula_{}", between.name()));
    const auto bind_all = [=, geometry = SlidingArguments(conv, across, slices), k = narrow(k)](
                              ArgumentBinder& bind, const Arguments& a) {
        bind(a.inputs[0], a.inputs[1], a.inputs[2], a.inputs[3], a.output, k, narrow(down),
             cl_float2{{between.alpha, between.beta}}, geometry,
             EpilogueArguments{epilogue, a.inputs});
    };

    Pipeline pipeline(context.backend, request);
    Pipeline::Slots slots = pipeline.inputs();
    for (const size_t weights : {1, 3}) {
        slots[weights] =
            pipeline.pack(Transpose{to_outputs_last(request.output.shape.rank())}, weights);
    }
    const CLSimpleKernel::Geometry launch{conv.batch * down * across * slices * items,
                                          static_cast<size_t>(items)};
    pipeline.add_output(simple_kernel(context, program, launch, bind_all), slots);
    return pipeline.finish();
}

KernelPtr two_convolutions(CLContext& context, const Request& request, const ConvPair& op) {
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots slots = pipeline.inputs();
    slots[2] = pipeline.add(ConvPair::pointwise(), {0, 1, 2},
                            op.between ? Epilogue{*op.between} : Epilogue{});
    slots.erase(slots.begin(), slots.begin() + 2);
    pipeline.add_output(op.depthwise, slots, with_operands_moved(request.epilogue, -2));
    return pipeline.finish();
}

}  // namespace

bool conv_pair_wins(const CLContext& context, int64_t k, const SlidingWindow& conv) {
    constexpr double most_repeated = 1.6;
    if (k > context.tuning.conv_pair_k || conv.input_channels < 2 * k ||
        !suits_pair_kernel(k, conv)) {
        return false;
    }
    const int64_t made = squares_along(conv.y) * squares_along(conv.x) * square_side * square_side;
    return static_cast<double>(made) <=
           most_repeated * static_cast<double>(conv.y.input * conv.x.input);
}

Variants op_variants(CLContext& context, const Request& request, const ConvPair& op) {
    const SlidingWindow conv = op.depthwise.geometry(ConvPair::depthwise_inputs(request.inputs));
    Variants variants;
    if (suits_pair_kernel(request.inputs[0].shape[-1], conv)) {
        // Wide slices of the channels read the input less often, but make fewer work-groups.
        const int64_t groups = conv.batch * squares_along(conv.y) * squares_along(conv.x) *
                               ceil_div(conv.input_channels, 32);
        const bool is_full = groups >= int64_t{4} * context.options.compute_units;
        for (const auto& [quads, items] :
             {std::pair{is_full ? 8 : 4, 128}, {is_full ? 4 : 8, 128}, {4, 64}}) {
            variants.push_back({fmt::format("{} channels, {} items", 4 * quads, items),
                                [&context, &request, conv, quads = quads, items = items] {
                                    return pair_kernel(context, request, conv, quads, items);
                                }});
        }
    }
    variants.push_back(
        {"two convolutions", [&] { return two_convolutions(context, request, op); }});
    return variants;
}

}  // namespace tandem::opencl
