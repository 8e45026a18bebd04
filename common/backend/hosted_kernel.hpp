// Fused steps that run in the kernels of some of them, which are their hosts.
#pragma once

#include "backend.hpp"

namespace tandem {

/// The request for a host's kernel, which is valid while this and the Fused node's request are.
class HostRequest {
public:
    HostRequest(const Request& whole, NodeId host);

    const Request& request() const { return request_; }

    /// For each of its inputs, which of the Fused node's that is. It is none if a step makes it.
    std::vector<std::optional<size_t>> sources;

private:
    std::vector<TensorType> inputs_;
    std::vector<ConstantPtr> constants_;
    Request request_;
};

/// The kernels of a Fused node's hosts, and then perhaps copies of a concatenation's other parts.
/// Each finds the other steps' inputs through `Arguments::fused`.
class HostedKernel final : public Kernel {
public:
    explicit HostedKernel(const Graph& steps) : uses_(use_counts(steps)) {}

    void add(KernelPtr kernel, const HostRequest& host);

    std::string name() const override;
    size_t workspace_bytes() const override { return most(&Kernel::workspace_bytes); }
    double term_error() const override { return most(&Kernel::term_error); }
    bool reads(size_t input) const override;
    int launches() const override;
    void for_each_part(const std::function<void(Kernel&)>& visit) override;
    void run(const Arguments& arguments) const override;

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

    std::vector<int> uses_;
    std::vector<Part> parts_;
    std::vector<size_t> taken_in_;
};

/// For a Fused node with one host, whose kernel the backend chooses as usual.
KernelPtr prepare_hosted(Backend& backend, const Request& request);

}  // namespace tandem
