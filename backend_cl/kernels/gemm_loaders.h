// The ways to read A for gemm.cl. An item reads A_QUADS runs of four terms: the same terms of
// several rows. Each way defines
//   A_PARAMETERS    its kernel parameters
//   ALoader         an item's position in A
//   START_A(...)    a loader at the given first term, for rows ROW_OF_QUAD(0), ROW_OF_QUAD(1), ...
//   load_a(...)     the next slice's quads, with 0 for terms past `remaining`
#ifndef TANDEM_GEMM_LOADERS_H
#define TANDEM_GEMM_LOADERS_H

#include "sliding.h"

// Integers lose their zero point. Padding, which has no elements, stays 0.
#ifdef INTEGERS
#define LOAD_A(from, count, aligned) \
    (LOAD4(A_KIND)(from, count, aligned) - ((count) > 0 ? loader->zero : 0))
#else
#define LOAD_A LOAD4(A_KIND)
#endif

#ifndef CONVOLUTION

// A row-major matrix.
#define A_PARAMETERS long a_stride
#define START_A(loader, first_term)                                       \
    ALoader loader;                                                       \
    UNROLL for (int q = 0; q < A_QUADS; ++q) {                            \
        loader.at[q] = ROW_OF_QUAD(q) * (index_t)a_stride + (first_term); \
    }

typedef struct {
    index_t at[A_QUADS];
    int zero;
} ALoader;

static inline void load_a(private term4_t* quads, private ALoader* loader,
                          global const TYPE(A_KIND) * a, int remaining) {
    UNROLL for (int q = 0; q < A_QUADS; ++q) {
        quads[q] = LOAD_A(a + loader->at[q], remaining, A_ALIGNED);
        loader->at[q] += TILE_K;
    }
}

#else

// Channels-last images. A row is an output pixel, and its terms are the kernel's [y][x][channel].
#define A_PARAMETERS SLIDING(conv)
#define START_A(loader, first_term)                                    \
    ALoader loader;                                                    \
    loader.conv = SLIDING_OF(conv);                                    \
    loader.channels = loader.conv.input_channels / loader.conv.groups; \
    loader.tap = tap_of(loader.conv, loader.channels, first_term);     \
    UNROLL for (int q = 0; q < A_QUADS; ++q) {                         \
        loader.patches[q] = patch_of(loader.conv, ROW_OF_QUAD(q));     \
    }

typedef struct {
    int y;  // Dilated.
    int x;
    int channel;
} Tap;

typedef struct {
    Sliding conv;
    int channels;  // In one group.
    Tap tap;
    Patch patches[A_QUADS];
    int zero;
} ALoader;

static inline Tap tap_of(Sliding conv, int channels, int term) {
    const int cell = term / channels;
    const Tap tap = {cell / conv.x.size * conv.y.dilation, cell % conv.x.size * conv.x.dilation,
                     term % channels};
    return tap;
}

static inline Tap advance(Tap tap, private const ALoader* loader, int terms) {
    for (tap.channel += terms; tap.channel >= loader->channels; tap.channel -= loader->channels) {
        tap.x += loader->conv.x.dilation;
        if (tap.x == loader->conv.x.size * loader->conv.x.dilation) {
            tap.x = 0;
            tap.y += loader->conv.y.dilation;
        }
    }
    return tap;
}

// Where a tap of a patch is, or -1 in the padding.
static inline index_t locate(private const ALoader* loader, Patch patch, Tap tap) {
    const int y = patch.top + tap.y;
    const int x = patch.left + tap.x;
    const bool in_image = inside(loader->conv.y, y) && inside(loader->conv.x, x);
    return in_image ? pixel_at(loader->conv, patch, y, x) + tap.channel : -1;
}

static inline void load_a(private term4_t* quads, private ALoader* loader,
                          global const TYPE(A_KIND) * a, int remaining) {
    Tap taps[4] = {loader->tap};
    UNROLL for (int i = 1; i < 4 && !A_ALIGNED; ++i) {
        taps[i] = advance(taps[i - 1], loader, 1);
    }
    UNROLL for (int q = 0; q < A_QUADS; ++q) {
        if (A_ALIGNED) {
            const index_t at = locate(loader, loader->patches[q], taps[0]);
            quads[q] = LOAD_A(a + at, at < 0 ? 0 : remaining, true);
        } else {
            term_t terms[4];
            UNROLL for (int i = 0; i < 4; ++i) {
                const index_t at = locate(loader, loader->patches[q], taps[i]);
                terms[i] = LOAD_A(a + at, at >= 0 && i < remaining ? 1 : 0, false).x;
            }
            quads[q] = (term4_t)(terms[0], terms[1], terms[2], terms[3]);
        }
    }
    loader->tap = advance(loader->tap, loader, TILE_K);
}

#endif

#endif
