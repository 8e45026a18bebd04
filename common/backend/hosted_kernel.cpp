#include "hosted_kernel.hpp"

#include <algorithm>

#include "fail.hpp"

namespace tandem {

HostRequest::HostRequest(const Request& whole, NodeId host)
    : request_{*std::get<Fused>(whole.op).steps->nodes[host].op,
               {},
               std::get<Fused>(whole.op).steps->nodes[host].type} {
    const Graph& steps = *std::get<Fused>(whole.op).steps;
    const Node& node = steps.nodes[host];
    const std::vector<NodeId> owners = owners_of(steps);
    for (const NodeId input : node.inputs) {
        const bool is_given = owners[input] < steps.input_count;
        sources.push_back(is_given ? std::optional(owners[input]) : std::nullopt);
        inputs_.push_back(steps.nodes[input].type);
        constants_.push_back(input < steps.input_count ? whole.constant(input) : nullptr);
    }
    request_.inputs = inputs_;
    request_.epilogue = node.epilogue;
    request_.constants = constants_;
    request_.allows_coarse_products =
        whole.allows_coarse_products && traits_of(*node.op).math == OpTraits::Math::matmul;
    request_.is_rehearsal = whole.is_rehearsal;
    request_.fused_steps = &steps;
    request_.host = host;
}

void HostedKernel::add(KernelPtr kernel, const HostRequest& host) {
    for (size_t i = 0; i < host.sources.size(); ++i) {
        // Weights that a host has packed are still needed if another step reads them.
        const std::optional<size_t>& source = host.sources[i];
        if (source && host.request().constant(i) && !kernel->reads(i) && uses_[*source] == 1) {
            taken_in_.push_back(*source);
        }
    }
    parts_.push_back({std::move(kernel), host.sources});
}

std::string HostedKernel::name() const {
    std::vector<std::string> names;
    for (const Part& part : parts_) {
        names.push_back(part.kernel->name());
    }
    return fmt::format("{}", fmt::join(names, " & "));
}

bool HostedKernel::reads(size_t input) const { return std::ranges::count(taken_in_, input) == 0; }

int HostedKernel::launches() const {
    int total = 0;
    for (const Part& part : parts_) {
        total += part.kernel->launches();
    }
    return total;
}

void HostedKernel::for_each_part(const std::function<void(Kernel&)>& visit) {
    for (const Part& part : parts_) {
        part.kernel->for_each_part(visit);
    }
}

void HostedKernel::run(const Arguments& arguments) const {
    for (const Part& part : parts_) {
        // Only a concatenation of many parts needs the heap.
        std::array<Place, max_fused_inputs> few;
        std::vector<Place> many(part.sources.size() > few.size() ? part.sources.size() : 0);
        const std::span<Place> inputs(many.empty() ? few.data() : many.data(), part.sources.size());
        std::ranges::transform(part.sources, inputs.begin(), [&](std::optional<size_t> source) {
            return source ? arguments.inputs[*source] : Place{};
        });
        part.kernel->run(
            {inputs, arguments.output, arguments.workspace, arguments.queue, {}, &arguments});
    }
}

KernelPtr prepare_hosted(Backend& backend, const Request& request) {
    const auto& fused = std::get<Fused>(request.op);
    const HostRequest host(request, fused.hosts[0]);
    auto kernel = std::make_unique<HostedKernel>(*fused.steps);
    kernel->add(backend.prepare(host.request()), host);
    return kernel;
}

}  // namespace tandem
