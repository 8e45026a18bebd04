// The passes of a loop. A few are unrolled, and otherwise the body becomes a plan of its own.
#pragma once

#include "loop.hpp"
#include "onnx/interpreter.hpp"

namespace tandem::onnx {

/// What one pass gives, or all of them.
struct PassResults {
    Values carried;
    Values gathered;
    std::optional<Tensor> goes_on{};  ///< None means yes.
};

struct Passes {
    std::optional<Tensor> count;
    std::optional<Tensor> starts{};
    Values carried;
    Values fixed;
    std::vector<Loop::Gathered> gathered;
    /// The carried values that may be other than a tensor, though they start as one.
    std::vector<bool> are_optional{};
    size_t body_nodes;

    /// It outlives the walk, so it must hold no traced tensor.
    std::function<PassResults(const Scope&, const Tensor& counter, Values carried,
                              const Values& fixed)>
        body;

    /// None if there is no pass.
    std::optional<PassResults> run(const Scope& scope) const;
};

/// One index of a tensor's first axis, which is known to be in range.
inline Tensor row_at(const Tensor& x, const Tensor& index) {
    return is_traced(index) ? pick(x, index, 0) : element(x, 0, integers_of(index)[0]);
}

}  // namespace tandem::onnx
