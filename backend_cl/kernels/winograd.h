// Winograd's F(2x2, 3x3): a tile of 2 x 2 outputs from 16 products in place of 36. Between the
// transforms is a batched GEMM of [16][tiles][inputs] by [16][inputs][outputs], in f32. Two more
// planes go with them, and say which outputs must be worked out directly. The host defines their
// constants, from common/backend/winograd_guard.hpp.
#ifndef TANDEM_WINOGRAD_H
#define TANDEM_WINOGRAD_H

#include "sliding.h"
#include "storage.h"

#define FLOOR_PLANE 16
#define ENERGY_PLANE 17

// A work-item's part: four channels of one tile.
typedef struct {
    int exists;
    index_t at;     // In the first of the matrices.
    index_t plane;  // From one of those to the next.
    index_t line;   // The tile's first output, as `patch_at` takes it.
    int x;
    int y;
    int channel;
} TilePart;

static inline TilePart tile_part_of(Sliding s, int channels) {
    const uindex_t across = (s.x.output + 1) / 2;
    const uindex_t down = (s.y.output + 1) / 2;
    const uindex_t tile = (uindex_t)get_global_id(0) / (channels / 4);
    const uindex_t image = tile / across / down;
    const int y = tile / across % down * 2;
    const TilePart part = {image < s.batch,
                           get_global_id(0) * 4,
                           s.batch * down * across * channels,
                           image * s.y.output + y,
                           tile % across * 2,
                           y,
                           (uindex_t)get_global_id(0) % (channels / 4) * 4};
    return part;
}

#endif
