#include <algorithm>

#include "fusion/fusion.hpp"
#include "fusion/hooks.hpp"
#include "fusion/loop.hpp"
#include "operators/attention_launch.hpp"
#include "stepwise.hpp"

namespace tandem::opencl {
namespace {

KernelPtr concat_in_place(CLContext& context, const Request& request, const Fused& op) {
    auto whole = std::make_unique<HostedKernel>(*op.steps);
    for (const NodeId id : op.hosts) {
        const HostRequest host(request, id);
        whole->add(context.backend.prepare(host.request()), host);
    }
    const HostRequest concat(request, op.steps->nodes.size() - 1);
    CopyRegions regions = regions_of(concat.request());
    std::erase_if(regions, [&](const CopyRegion& region) { return !concat.sources[region.input]; });
    if (!regions.empty()) {
        Request copies = concat.request();
        copies.fused_steps = nullptr;
        whole->add(build_first(copy_variants(context, copies, regions)), concat);
    }
    return whole;
}

/// They are the host's own, so that its tuned choice holds.
Variants hosted_variants(CLContext& context, const Request& request, const Fused& op) {
    const auto host = std::make_shared<const HostRequest>(request, op.hosts[0]);
    Variants variants = variants_for(context, host->request());
    for (Variant& variant : variants) {
        variant.build = [host, &op, build = std::move(variant.build)] {
            auto whole = std::make_unique<HostedKernel>(*op.steps);
            whole->add(build(), *host);
            return whole;
        };
    }
    return variants;
}

Variants joint_variants(CLContext& context, const Request& request, const Fused& op) {
    if (op.concatenates_in_place) {
        return {{"in place", [&] { return concat_in_place(context, request, op); }}};
    }
    if (!op.hosts.empty()) {
        return hosted_variants(context, request, op);
    }
    if (op.steps->nodes.back().as<Attention>() != nullptr) {
        return decoding_variants(context, request);
    }
    if (op.steps->nodes.back().as<Conv>() != nullptr) {
        return excitation_variants(context, request);
    }
    return {{"loop", [&context, &op] {
                 const LoopKernel loop(*op.steps);
                 return simple_kernel(context, loop.program, {loop.items}, loop.bind);
             }}};
}

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const Fused& op) {
    Variants variants = joint_variants(context, request, op);
    variants.push_back({stepwise_variant, [&backend = context.backend, &request] {
                            return prepare_stepwise(backend, request, [&](const Request& step) {
                                return backend.prepare(step);
                            });
                        }});
    return variants;
}

}  // namespace tandem::opencl
