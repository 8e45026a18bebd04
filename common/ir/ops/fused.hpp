#pragma once

#include <memory>
#include <vector>

#include "types.hpp"

namespace tandem {

struct Graph;

/// Steps that a backend runs together, with the results that they would give one at a time. Its
/// own result is their last output. Inputs: theirs, and then where their other outputs are to go.
struct Fused {
    std::shared_ptr<const Graph> steps;
    /// The steps whose own kernels run the others, as they load or store. There is one at most,
    /// unless they each write their part of a concatenation, which is the last step.
    std::vector<size_t> hosts{};
    bool concatenates_in_place = false;

    static const char* name() { return "fused"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Fused&) const = default;
};

}  // namespace tandem
