#pragma once

#include "map_chain.hpp"

namespace tandem::cpu {

/// How much of a TileEpilogue a kernel's micro-kernel applies.
enum class TileSteps { none, for_f32, all };

/// Runs an Epilogue on f32 results, and then the steps that follow a host in a Fused node. Leading
/// steps go to the micro-kernel as a TileEpilogue. The rest are passes over the block while that is
/// still in cache.
class EpilogueRunner {
public:
    /// The epilogue's operands are among the request's inputs.
    EpilogueRunner(const IsaTable& isa, const Request& request, const Epilogue& epilogue,
                   int64_t columns, TileSteps steps = TileSteps::for_f32);

    /// Whether the output cannot hold the accumulators, which then need memory of their own.
    bool narrows() const { return narrows_; }

    bool has_passes() const { return !passes_.empty(); }

    TileEpilogue in_registers(const Arguments& arguments, const OutputBlock& block) const;

    /// `sums` has the block's rows one after another if it narrows, and is not used otherwise.
    void after_store(const Arguments& arguments, const OutputBlock& block,
                     float* sums = nullptr) const;

private:
    /// A bias, a residual or a scale that the micro-kernel reads.
    struct Operand {
        size_t input;
        DType dtype;
    };

    /// It gives the steps that it leaves.
    Epilogue take_leading_steps(const Request& request, Epilogue epilogue, TileSteps steps);
    /// Whether the micro-kernel can do all the rest, and store the output itself.
    bool take_narrowing(const Request& request, const Epilogue& rest);

    int64_t columns_;
    DType output_;
    bool narrows_;
    TileEpilogue tile_;  ///< Without its pointers.
    std::optional<Operand> scale_;
    std::optional<Operand> bias_;
    std::optional<Operand> residual_;
    std::optional<size_t> quantized_residual_;  ///< An input of the Fused node.
    bool narrows_in_tile_ = false;
    MapChain passes_;
};

}  // namespace tandem::cpu
