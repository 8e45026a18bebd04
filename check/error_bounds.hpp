// What a step's result should be, and how far from that a right kernel may be. docs/cross-check.md
// derives the bounds.
#pragma once

#include "functions/axes.hpp"

namespace tandem {

inline constexpr double endless = std::numeric_limits<double>::infinity();

struct Estimate {
    /// Arithmetic on 16-bit floats is done in f32, and is not rounded again.
    Tensor value;
    /// For each element, in the type of the arithmetic. None if the result is exact.
    std::optional<Tensor> bound{};
    /// Where rounding alone decides whether the result is a number at all.
    std::optional<Tensor> undecided{};
};

/// Half a unit in the last place, relative to the value.
inline double roundoff(DType dtype) {
    return dtype == DType::f64    ? 0x1p-53
           : dtype == DType::f16  ? 0x1p-11
           : dtype == DType::bf16 ? 0x1p-8
                                  : 0x1p-24;
}

/// The least normal number. A device may flush anything smaller to zero.
inline double least_normal(DType dtype) { return dtype == DType::f64 ? 0x1p-1022 : 0x1p-126; }

/// bound + |x| factor, in one pass if it can be.
Tensor plus_share(const Tensor& bound, const Tensor& x, double factor);

/// Zeros of the same sign in place of the denormals of f32 and bf16, as OpenCL allows.
Tensor flushed(const Tensor& x);

enum class Denormals { kept, flushed };

/// Whose magnitudes a product's bound adds up. With only some, it is stricter, and takes a fraction
/// of the time.
enum class Counted { all_terms, some_terms };

/// Whether an operator is a product with enough terms for that.
bool has_strict_bound(const Request& request);

/// The inputs are on the CPU. `term_error` is the kernel's.
Estimate estimate(const Request& request, std::vector<Tensor> inputs, double term_error,
                  Counted counted = Counted::all_terms, Denormals denormals = Denormals::kept);

/// The value alone, with every 16-bit float kept as f32.
Tensor evaluate_in_f32(const Request& request, std::vector<Tensor> inputs);

/// What errors of up to `x_errors` in a product's input add to its result. It is a MatMul or a
/// BlockMatMul.
Tensor carried_through(const Op& product, const std::vector<Tensor>& inputs,
                       const Tensor& x_errors);

/// In each element, no more than `bound_of_sums`.
Tensor strict_bound(const Op& product, std::vector<Tensor> inputs, const Tensor& result,
                    double term_error);

/// The bound of an operator that is not elementwise, or none if it is exact.
std::optional<Tensor> bound_of_sums(const Op& op, const std::vector<Tensor>& inputs,
                                    const Tensor& result, double term_error);

}  // namespace tandem
