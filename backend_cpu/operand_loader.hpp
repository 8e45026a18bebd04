// Steps that a pointwise convolution runs as it loads its images, which then never go through
// memory: a concatenation of channels, elementwise operators, or one and then the others.
#pragma once

#include "map_chain.hpp"

namespace tandem::cpu {

/// Makes Fused nodes of such steps and their convolution, which is the host. Without one, a
/// concatenation is still joined to the steps after it.
void fuse_operands(Graph& graph, int threads);

/// Null unless the request is for one of those nodes.
KernelPtr prepare_loading(const Context& context, const Request& request);

class OperandLoader {
public:
    /// Of the steps that lead to `result`.
    OperandLoader(const IsaTable& isa, const Graph& steps, NodeId result);

    /// None unless the request is for such a host.
    static std::optional<OperandLoader> of(const IsaTable& isa, const Request& request);

    /// Makes a block of the images, with its rows one after another.
    void load(const Arguments& arguments, const OutputBlock& block, KGroup* target) const;

private:
    struct Part {
        size_t input;  ///< Of the Fused node.
        int64_t first;
        int64_t channels;
    };

    const IsaTable& isa_;
    std::vector<Part> parts_;
    MapChain chain_;
};

}  // namespace tandem::cpu
