// What the GEMM kernels share: their parameters, and where they find A. Each kind of A defines
//   A_PARAMETERS, A_SHAPE   its kernel parameters, and the AShape that they make
//   ARow, row_of            one row
//   Tap, tap_of             one k of every row
//   advance, leap           a later one. A leap has no branch, and a short advance is cheaper
//   present, locate         whether a row has an element at a tap, which padding has not, and where
#ifndef TANDEM_GEMM_ROWS_H
#define TANDEM_GEMM_ROWS_H

#include "sliding.h"
#include "strided.h"

#ifndef B_PARAMETERS
#define B_PARAMETERS BUFFER(b)
#endif

// `batch` says where each product's A and B start, and `batch_step` has the rows and columns of C
// from one to the next. Sizes travel as vectors, since each argument costs the host a call.
#define GEMM_PARAMETERS                                                                  \
    BUFFER(a), B_PARAMETERS, BUFFER(c), long4 sizes, long4 strides, STRIDED_PAIR(batch), \
        long2 batch_step, A_PARAMETERS
#define GEMM_M sizes.x
#define GEMM_N sizes.y
#define GEMM_K sizes.z
#define K_PER_SPLIT sizes.w
#define LDB strides.x
#define LDC strides.y
#define SPLIT_K strides.z
#define BATCH_COUNT strides.w

#ifndef CONVOLUTION

// A row-major matrix.
#define A_PARAMETERS long lda
#define A_SHAPE ((index_t)lda)

typedef index_t AShape;
typedef index_t ARow;
typedef int Tap;

static inline ARow row_of(AShape stride, index_t row) { return row * stride; }
static inline Tap tap_of(AShape stride, int k) { return k; }
static inline Tap advance(AShape stride, Tap tap, int count) { return tap + count; }
static inline Tap leap(AShape stride, Tap tap, int count) { return tap + count; }
static inline bool present(AShape stride, ARow row, Tap tap) { return true; }
static inline index_t locate(AShape stride, ARow row, Tap tap) { return row + tap; }

#else

// Channels-last images. A row is an output pixel, and K is the filter's [y][x][channel].
#define A_PARAMETERS SLIDING(conv)
#define A_SHAPE shape_of(SLIDING_OF(conv), conv_x.s7)

typedef struct {
    Sliding conv;
    int channels;  // In one group.
    int filler;
} AShape;

typedef Patch ARow;

typedef struct {
    int k;
    int y;  // Dilated.
    int x;
    int channel;
} Tap;

static inline AShape shape_of(Sliding conv, int channels) {
    const AShape shape = {conv, channels, 1};
    return shape;
}

static inline ARow row_of(AShape shape, index_t row) { return patch_of(shape.conv, row); }

static inline Tap tap_of(AShape shape, int k) {
    const Sliding s = shape.conv;
    const uint cell = quotient_of(k, s.by_channels);
    const uint y = quotient_of(cell, s.by_size);
    const Tap tap = {k, y * s.y.dilation, (cell - y * s.x.size) * s.x.dilation,
                     k - cell * shape.channels};
    return tap;
}

static inline Tap leap(AShape shape, Tap tap, int count) { return tap_of(shape, tap.k + count); }

static inline Tap advance(AShape shape, Tap tap, int count) {
    if (tap.channel + count >= shape.channels) {
        return leap(shape, tap, count);
    }
    const Tap next = {tap.k + count, tap.y, tap.x, tap.channel + count};
    return next;
}

static inline bool present(AShape shape, ARow row, Tap tap) {
    return inside(shape.conv.y, row.top + tap.y) & inside(shape.conv.x, row.left + tap.x);
}

// The row's part and the tap's are worked out apart, since each is shared. Either may wrap round.
static inline index_t locate(AShape shape, ARow row, Tap tap) {
    const uindex_t width = shape.conv.x.input;
    const uindex_t channels = shape.conv.input_channels;
    return (row.image + (row.top * width + row.left) * channels) +
           ((tap.y * width + tap.x) * channels + tap.channel);
}

#endif

#endif
