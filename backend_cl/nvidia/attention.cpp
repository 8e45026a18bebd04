#include <algorithm>

#include "nvidia/tensor_cores.hpp"
#include "operators/attention_launch.hpp"
#include "operators/probe.hpp"

namespace tandem::opencl::nvidia {
namespace {

KernelPtr build(CLContext& context, const Request& request, int64_t depth) {
    const bool f16 = request.output.dtype == DType::f16;
    CLProgram program = program_for("nvidia_attention", request);
    program.define("PADDED_DIM", depth).define("WEIGHT_SHIFT", f16 ? 15 : 0);
    program.options.insert(depth <= 64 ? "-cl-nv-maxrregcount=168" : "-cl-nv-maxrregcount=255");
    return attention_kernel(context, request, program, 64, 128, f16 ? 0x1.1p-11 : 0x1.1p-8);
}

/// Each key is one axis, and each query points hard along one. So it gets the mean of those keys'
/// values.
bool probe(CLContext& context, DType dtype, int64_t depth) {
    const int64_t tokens = 2 * depth + 72;
    const Op op = Attention{1};
    const std::vector<TensorType> inputs(3, {dtype, {1, 1, tokens, depth}});
    const Request request{op, inputs, inputs[0]};
    const auto elements = [&](size_t tensor, int64_t i) -> double {
        const int64_t axis = i / depth % depth;
        if (tensor < 3) {
            return tensor == 2 ? scattered(i) : axis == i % depth ? 8 : 0;
        }
        double total = 0;
        for (int64_t key = axis; key < tokens; key += depth) {
            total += scattered(key * depth + i % depth);
        }
        return total / static_cast<double>(ceil_div(tokens - axis, depth));
    };
    return gives(context.backend, *build(context, request, depth), request, elements, 0.03);
}

}  // namespace

Variants TensorCores::attention_variants(CLContext& context, const Request& request) {
    const DType dtype = request.output.dtype;
    const AttentionGeometry g = std::get<Attention>(request.op).geometry(request.inputs);
    const Fragment fragment = fragment_for(request).value();
    const int64_t depth = round_up(std::max(g.depth, g.value_depth), fragment.k);
    if (!is_16_bit_float(dtype) || depth > 128 || g.depth % fragment.n != 0 ||
        g.value_depth % fragment.n != 0) {
        return {};
    }
    return {{"mma", [this, &context, &request, dtype, depth] {
                 require_working(fmt::format("attention on {} of depth {}", dtype, depth),
                                 [&] { return probe(context, dtype, depth); });
                 return build(context, request, depth);
             }}};
}

}  // namespace tandem::opencl::nvidia
