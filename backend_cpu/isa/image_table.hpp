// The image micro-kernels, under table.hpp's rules. Each works on one row. No output overlaps an
// input.
#pragma once

#include <tandem/dtype.hpp>

#include "image/formats.hpp"

namespace tandem::cpu {

using std::int64_t;

/// A row of a driver's own has this much room after it, which kernels may read and write.
inline constexpr int64_t row_slack = 320;

/// A YUV row starts on an even pixel, and has whole pairs.
struct ColorRow {
    imaging::Color from;
    imaging::Color to;
    imaging::YuvWeights yuv;
    const void* source;
    const std::uint8_t* chroma;
    void* target;
    int64_t pixels;
};

/// Combines the elements at each position of several rows, in the rows' order.
struct RowTerms {
    const void* const* rows;
    const void* weights;
    int64_t terms;
    void* output;
    int64_t count;
    std::uint16_t bias = 0;
    /// What a later call will touch. As many bytes as the output has are prefetched from there.
    const void* ahead = nullptr;
};
using CombineFunction = void (*)(const RowTerms&);

/// Each output pixel is a weighted sum of `taps` pixels from one of `firsts` on, less `origin`.
struct RowTaps {
    const void* source;
    int64_t source_pixels;
    const std::int32_t* firsts;
    int64_t origin;
    const float* weights;
    int64_t taps;
    float* output;
    int64_t pixels;
};
using TapsFunction = void (*)(const RowTaps&);

/// Channel c of the output is channel `order[c]` of a row of the driver's own, times a factor plus
/// a shift.
struct NormalisedRow {
    const void* source;
    DType dtype;
    int64_t source_channels;
    const int* order;
    const float* factors;
    const float* shifts;
    int64_t channels;
    float* output;
    int64_t plane_stride;  ///< 0 if the channels are side by side.
    int64_t pixels;
};

struct WarpRow {
    const void* image;
    imaging::Extent size;
    const float* matrix;
    bool affine;
    bool linear;
    imaging::Border outside;
    int64_t y;
    void* output;
    int64_t pixels;
};
using WarpFunction = void (*)(const WarpRow&);

/// The rows have half a window more at each end. `sorted` has room for as many again.
struct MedianRow {
    const void* const* rows;
    void* sorted;
    int64_t channels;
    void* output;
    int64_t count;
};
using MedianFunction = void (*)(const MedianRow&);

/// The three rows have a pixel more at each end, and so do rows of strengths.
struct GradientRow {
    const void* const* rows;
    int64_t channels;
    bool squares;
    float* strengths;
    std::int32_t* directions;
    int64_t pixels;
};

struct PeakRow {
    const float* strengths[3];
    const std::int32_t* directions;
    float low;
    float high;
    std::uint8_t* marks;
    int64_t pixels;
};

/// A DType is that of the image: u8 or f32.
struct ImageTable {
    void (*recolor)(DType, const ColorRow&);

    CombineFunction (*weigh)(DType from,
                             DType to);  ///< From u8 to f32, or from f32 to u8, i16 or f32.
    CombineFunction fixed_down;          ///< The two halves of FixedWeights' sum.
    CombineFunction fixed_across;
    CombineFunction whole_across;  ///< After `fixed_down`, with sums that wrap in 16 bits.
    CombineFunction (*extreme)(DType, bool greatest);
    MedianFunction (*median)(DType, int64_t size);

    void (*widen)(const std::uint8_t* from, float* to, int64_t count);
    void (*narrow)(const float* from, std::uint8_t* to, int64_t count);
    void (*normalise)(const NormalisedRow&);

    TapsFunction (*taps)(DType, int64_t channels);
    WarpFunction (*warp)(DType, int64_t channels);

    void (*gradient)(const GradientRow&);
    void (*peaks)(const PeakRow&);

    void (*accumulate)(const std::uint8_t* row, std::int32_t* sums, int64_t count);
    void (*running_sums)(const std::int32_t* terms, std::int32_t* sums, int64_t count);
};

}  // namespace tandem::cpu
