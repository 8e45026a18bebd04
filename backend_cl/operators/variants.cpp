#include "operators/variants.hpp"

#include <algorithm>

#include "operators/gemm_problem.hpp"
#include "widen.hpp"

namespace tandem::opencl {

namespace {

bool computes_in_f64(const Request& request) {
    const auto is_f64 = [](const TensorType& type) { return type.dtype == DType::f64; };
    return (is_f64(request.output) || std::ranges::any_of(request.inputs, is_f64)) &&
           traits_of(request.op).computes();
}

bool needs_widening(const Request& request) {
    const auto only_f32 = []<class Specific>(const Specific&) {
        return one_of<Specific, Scan, Scatter>;
    };
    return computes_in_16_bits(request) && std::visit(only_f32, request.op);
}

}  // namespace

KernelPtr build_first(const Variants& variants) {
    for (size_t i = 0;; ++i) {
        try {
            return variants.at(i).build();
        } catch (const Error& error) {
            if (error.code() != ErrorCode::unsupported || i + 1 == variants.size()) {
                throw;
            }
        }
    }
}

Variants by_group_size(size_t largest, const std::function<KernelPtr(size_t)>& build) {
    Variants variants;
    for (size_t items = largest; items > 0; items /= 2) {
        variants.push_back({fmt::format("{} items", items), [=] { return build(items); }});
    }
    return variants;
}

Variants variants_for(CLContext& context, const Request& request) {
    if (computes_in_f64(request) && !context.options.has_extension("cl_khr_fp64")) {
        fail(ErrorCode::unsupported, "the device has no f64 arithmetic (cl_khr_fp64)");
    }
    if (needs_widening(request)) {
        return {{"widened", [&] { return prepare_widened(context.backend, request); }}};
    }
    const auto only = [&](std::function<KernelPtr()> build) -> Variants {
        return {{name_of(request.op), std::move(build)}};
    };
    const auto variants = [&]<class Specific>(const Specific& op) -> Variants {
        if constexpr (Elementwise<Specific>) {
            return elementwise_variants(context, request);
        } else if constexpr (Rearrangement<Specific>) {
            return copy_variants(context, request, regions_of(request));
        } else if constexpr (one_of<Specific, MatMul>) {
            return has_tiled_product(request.inputs[0].dtype)
                       ? gemm_variants(context, request, matmul_problem(request))
                       : only([&context, &request] {
                             return plain_matmul_kernel(context, request);
                         });
        } else if constexpr (requires { op_variants(context, request, op); }) {
            return op_variants(context, request, op);
        } else if constexpr (requires { op_kernel(context, request, op); }) {
            return only([&context, &request, &op] { return op_kernel(context, request, op); });
        } else {
            fail(ErrorCode::unsupported, "only the CPU has a kernel for it");
        }
    };
    return std::visit(variants, request.op);
}

}  // namespace tandem::opencl
