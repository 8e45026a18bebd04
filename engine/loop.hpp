#pragma once

#include "staged_run.hpp"

namespace tandem {

/// A loop whose body is a plan of its own, and is compiled once for each set of types that it
/// meets.
///
///   arguments       the most passes, whether to start, `fixed` tensors, and those that are carried
///   body's inputs   the counter, the fixed tensors, and the carried
///   body's outputs  whether to go on (or an empty tensor, for yes), the gathered, and the carried
///   results         each gathered output of all the passes, and the carried; or none with no pass
struct Loop {
    enum class Gathered { stacked, as_sequence };

    Walk body;
    size_t fixed;
    std::vector<Gathered> gathered;
    std::uint64_t id = new_stage_id();

    std::vector<Tensor> run(Stages& stages, std::vector<Tensor> arguments,
                            RunSettings settings) const;
};

/// The value of one bool.
bool holds(const Tensor& condition);

}  // namespace tandem
