#include "operators/variants.hpp"

namespace tandem::opencl {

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
    return std::visit(
        Overloaded{[&](const Elementwise auto&) { return elementwise_variants(context, request); },
                   [&](const Rearrangement auto& op) {
                       return copy_variants(context, request,
                                            op.regions(request.inputs, request.output.shape));
                   },
                   [&](const Reduce&) { return reduce_variants(context, request); },
                   [&](const Softmax&) { return softmax_variants(context, request); },
                   [&](const MatMul&) { return matmul_variants(context, request); },
                   [&](const Conv&) { return conv_variants(context, request); },
                   [&](const Custom&) { return custom_variants(context, request); },
                   [&](const Pool&) { return pool_variants(context, request); }},
        request.op);
}

}  // namespace tandem::opencl
