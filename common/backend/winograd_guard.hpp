// When Winograd's method may give a tile's outputs. The CPU's isa/ files include this, so it holds
// no code.
//
// Its rounding goes with all the inputs of a tile and all the taps of a filter, but an output must
// be accurate by its own terms. So two more planes go through the GEMM, and sum over the channels:
//
//   floor    the filter's least magnitude, times the least sum of magnitudes in any output's
//   window.
//            No output of the tile has terms whose magnitudes add up to less.
//   energy   the filter's mean square, times the sum of the squares of the tile's inputs.
//            The rounding errors go with its root.
//
// A tile is worked out directly unless sqrt(energy) <= reach sqrt(channels) floor. That also
// catches infinities and NaN. Trained networks pass nearly everywhere.
#pragma once

namespace tandem::winograd_guard {

inline constexpr float reach = 2.5F;

/// A filter's least magnitude counts for no more than this share of its mean, which is about what
/// trained weights have. Even weights would otherwise let larger errors through.
inline constexpr float most_of_mean = 0.2F;

/// A bias is a term too. This share of it joins a floor that is not 0, for channels that are all
/// but dead.
inline constexpr float share_of_bias = 0x1p-5F;

// Squares would underflow. So those that are not 0 are raised to these, and a filter's are scaled
// up.
inline constexpr float least_input_energy = 0x1p-60F;
inline constexpr float least_filter_energy = 0x1p-124F;
inline constexpr float filter_scale = 0x1p30F;  ///< Of the root.

}  // namespace tandem::winograd_guard
