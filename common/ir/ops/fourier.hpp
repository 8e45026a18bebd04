#pragma once

#include "ops/domain.hpp"

namespace tandem {

/// The discrete Fourier transform of [..., length, 2], f32 or f64, with no scaling.
///
/// Both backends use Stockham's algorithm. Before a pass, element `k * radix * stride + j` is
/// frequency k of the points that start at j and lie `radix * stride` apart.
struct Fft {
    bool inverse;

    /// A length's prime factors must be no larger, since a pass costs its radix for each point.
    static constexpr int64_t largest_radix = 31;

    /// The radix of each pass. The last is too large if the length does not suit.
    static std::vector<int64_t> radices(int64_t length);

    /// The `length` roots of unity that it multiplies by, as pairs.
    std::vector<double> twiddles(int64_t length) const;

    const char* name() const { return inverse ? "ifft" : "fft"; }
    static TensorType infer(TensorTypes inputs);
    bool operator==(const Fft&) const = default;
};

}  // namespace tandem
