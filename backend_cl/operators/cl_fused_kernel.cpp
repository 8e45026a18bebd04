#include "fusion/loop_source.hpp"
#include "operators/attention_launch.hpp"

namespace tandem::opencl {
namespace {

KernelPtr loop_kernel(CLContext& context, const Graph& steps) {
    const LoopSource source(steps);
    const auto bind_all = [numbers = source.numbers(), checks = source.checks_indices()](
                              ArgumentBinder& bind, const Arguments& a) {
        for (const Place& place : a.inputs) {
            bind(place);
        }
        bind(a.output);
        if (checks) {
            bind(a.fault);
        }
        for (const cl_int4& number : numbers) {
            bind(number);
        }
    };
    return simple_kernel(context, source.program(), {source.items()}, bind_all);
}

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const Fused& op) {
    if (op.steps->nodes.back().as<Attention>() != nullptr) {
        return decoding_variants(context, request);
    }
    return {{"loop", [&context, &op] { return loop_kernel(context, *op.steps); }}};
}

}  // namespace tandem::opencl
