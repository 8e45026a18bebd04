// The geometry of convolution and pooling, as the host's Sliding has it.
#ifndef TANDEM_SLIDING_H
#define TANDEM_SLIDING_H

#include "division.h"

typedef struct {
    int input;
    int output;
    int size;  // Of the kernel.
    int stride;
    int dilation;
    int pad_start;
    int pad_end;
} Axis;

typedef struct {
    int batch;
    int input_channels;
    int output_channels;
    int groups;
    Axis y;
    Axis x;

    // Reciprocals, for division.h.
    int2 by_lines;
    int2 by_columns;   // Of the output, in the runs that a work-item makes.
    int2 by_size;      // Along x.
    int2 by_channels;  // In a GEMM those of a group, and otherwise the packets in a pixel.
} Sliding;

// It travels as vectors, since drivers disagree on how to pass structs. That of x ends with the
// divisor of `by_channels`, and that of y with the divisor of `by_columns`.
#define SLIDING(name) int4 name##_sizes, int8 name##_y, int8 name##_x, int8 name##_by
#define SLIDING_OF(name) sliding_of(name##_sizes, name##_y, name##_x, name##_by)

static inline Sliding sliding_of(int4 sizes, int8 y, int8 x, int8 by) {
    const Sliding sliding = {sizes.s0,
                             sizes.s1,
                             sizes.s2,
                             sizes.s3,
                             {y.s0, y.s1, y.s2, y.s3, y.s4, y.s5, y.s6},
                             {x.s0, x.s1, x.s2, x.s3, x.s4, x.s5, x.s6},
                             by.s01,
                             by.s23,
                             by.s45,
                             by.s67};
    return sliding;
}

static inline bool inside(Axis axis, int position) { return (uint)position < (uint)axis.input; }

// An output pixel of channels-last images: the input that its first tap reads.
typedef struct {
    index_t image;  // The image's first element.
    int top;
    int left;
} Patch;

// `line` counts the output's rows through the whole batch.
static inline Patch patch_at(Sliding s, uindex_t line, int x) {
    const uindex_t image = divide_index(line, s.y.output, s.by_lines);
    const Patch patch = {image * s.y.input * s.x.input * s.input_channels,
                         (int)(line - image * s.y.output) * s.y.stride - s.y.pad_start,
                         x * s.x.stride - s.x.pad_start};
    return patch;
}

static inline Patch patch_of(Sliding s, uindex_t pixel) {
    const uindex_t line = divide_index(pixel, s.x.output, s.by_columns);
    return patch_at(s, line, pixel - line * s.x.output);
}

static inline index_t pixel_at(Sliding s, Patch patch, int y, int x) {
    return patch.image + ((index_t)y * s.x.input + x) * s.input_channels;
}

#endif
