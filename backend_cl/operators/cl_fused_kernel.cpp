#include <algorithm>

#include "fusion/fusion.hpp"
#include "fusion/hooks.hpp"
#include "fusion/loop.hpp"
#include "operators/attention_launch.hpp"
#include "stepwise.hpp"

namespace tandem::opencl {
namespace {

/// The kernels of a Fused node's hosts, and then perhaps copies of a concatenation's other parts.
class HostedKernel final : public Kernel {
public:
    void add(KernelPtr kernel, const HostRequest& host) {
        for (size_t i = 0; i < host.sources.size(); ++i) {
            if (host.sources[i] && host.request().constant(i) && !kernel->reads(i)) {
                taken_in_.push_back(*host.sources[i]);
            }
        }
        parts_.push_back({std::move(kernel), host.sources});
    }

    /// Weights that a host has packed are still needed if another step reads them.
    void keep_shared_inputs(const Graph& steps) {
        const std::vector<int> uses = use_counts(steps);
        std::erase_if(taken_in_, [&](size_t input) { return uses[input] > 1; });
    }

    std::string name() const override {
        std::vector<std::string> names;
        for (const Part& part : parts_) {
            names.push_back(part.kernel->name());
        }
        return fmt::format("{}", fmt::join(names, " & "));
    }

    size_t workspace_bytes() const override { return most(&Kernel::workspace_bytes); }
    double term_error() const override { return most(&Kernel::term_error); }
    bool reads(size_t input) const override { return std::ranges::count(taken_in_, input) == 0; }

    int launches() const override {
        int total = 0;
        for (const Part& part : parts_) {
            total += part.kernel->launches();
        }
        return total;
    }

    void for_each_part(const std::function<void(Kernel&)>& visit) override {
        for (const Part& part : parts_) {
            part.kernel->for_each_part(visit);
        }
    }

    void run(const Arguments& arguments) const override {
        std::vector<Place> inputs;
        for (const Part& part : parts_) {
            inputs.clear();
            for (const std::optional<size_t>& source : part.sources) {
                inputs.push_back(source ? arguments.inputs[*source] : Place{});
            }
            part.kernel->run(
                {inputs, arguments.output, arguments.workspace, arguments.queue, {}, &arguments});
        }
    }

private:
    struct Part {
        KernelPtr kernel;
        std::vector<std::optional<size_t>> sources;
    };

    template <class Value>
    Value most(Value (Kernel::*figure)() const) const {
        Value largest = 0;
        for (const Part& part : parts_) {
            largest = std::max(largest, (*part.kernel.*figure)());
        }
        return largest;
    }

    std::vector<Part> parts_;
    std::vector<size_t> taken_in_;
};

KernelPtr concat_in_place(CLContext& context, const Request& request, const Fused& op) {
    auto whole = std::make_unique<HostedKernel>();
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
    whole->keep_shared_inputs(*op.steps);
    return whole;
}

/// They are the host's own, so that its tuned choice holds.
Variants hosted_variants(CLContext& context, const Request& request, const Fused& op) {
    const auto host = std::make_shared<const HostRequest>(request, op.hosts[0]);
    Variants variants = variants_for(context, host->request());
    for (Variant& variant : variants) {
        variant.build = [host, &op, build = std::move(variant.build)] {
            auto whole = std::make_unique<HostedKernel>();
            whole->add(build(), *host);
            whole->keep_shared_inputs(*op.steps);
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
