// The host's side of kernels/gemm_tiles.h.
#pragma once

#include "operators/gemm_problem.hpp"

namespace tandem::opencl {

/// What sets one tiled GEMM kernel apart from the others.
struct GemmForm {
    std::string kernel = "gemm";
    std::string label{};    ///< In the names of its variants.
    bool must_win = false;  ///< A race, to be the default on a device.
    double term_error = 0;

    /// Defines what its own source needs. It may decline.
    std::function<void(CLProgram&, const GemmProblem&, const GemmTile&)> define = [](auto&&...) {};

    /// Adds the stages that put B as it wants it, and gives that slot.
    std::function<Pipeline::Slot(Pipeline&, const Request&)> weights = [](Pipeline& pipeline,
                                                                          const Request& request) {
        return with_packed_weights(pipeline, request)[1];
    };

    /// It is called before a variant is built, and may decline.
    std::function<void(const GemmTile&)> vouch = [](const GemmTile& /*tile*/) {};
};

/// The form with each tile, with and without split-K, from the fastest by estimate.
Variants tiled_variants(CLContext& context, const Request& request, const GemmProblem& problem,
                        std::span<const GemmTile> tiles, const GemmForm& form);

/// With one tile, and no split.
Variant tiled_variant(CLContext& context, const Request& request, const GemmProblem& problem,
                      const GemmTile& tile, const GemmForm& form);

}  // namespace tandem::opencl
