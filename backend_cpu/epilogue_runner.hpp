#pragma once

#include "drivers.hpp"

namespace tandem::cpu {

/// Part of an output that is seen as a matrix with its last axis for columns.
struct OutputBlock {
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
};

/// Runs an Epilogue. A leading scale, bias, residual and clamp go to the micro-kernel as a
/// TileEpilogue. Any other step is a pass over the block while that is still in cache.
class EpilogueRunner {
public:
    /// With no micro-kernel, every step is a pass.
    EpilogueRunner(const IsaTable& isa, const Epilogue& epilogue, int64_t columns,
                   bool has_micro_kernel = true);

    /// Whether the output is narrower than the accumulators, which then need memory of their own.
    bool narrows() const {
        return !passes_.empty() && std::holds_alternative<Requantize>(passes_.back().step);
    }

    bool has_passes() const { return !passes_.empty(); }

    TileEpilogue in_registers(const Arguments& arguments, const OutputBlock& block) const;

    /// `sums` has the block's rows one after another if it narrows, and is not used otherwise.
    void after_store(const Arguments& arguments, const OutputBlock& block,
                     float* sums = nullptr) const;

    /// The same for a run of elements, which may start and end within rows.
    void after_store(const Arguments& arguments, int64_t first, int64_t count) const;

private:
    struct Pass {
        MapFunction function;
        EpilogueStep step;
    };

    MapInput operand(const Arguments& arguments, const Combine& step,
                     const OutputBlock& block) const;

    int64_t columns_;
    std::optional<Combine> scale_;
    SplitEpilogue epilogue_;
    std::vector<Pass> passes_;
};

}  // namespace tandem::cpu
