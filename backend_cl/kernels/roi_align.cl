// A work-item makes one channel of one bin.
#include "formulas.h"

#define grid_t VECTOR(T, 4)

// The samples of a bin that may be on the image, as the first and their count. A box far larger
// than the image costs no more than the image.
static inline VECTOR(T, 2) samples_near(grid_t axis, T length) {
    const bool skips = axis.w > 0.25f;
    const T first = skips ? fmax(floor((-1 - axis.x) / axis.w) - 2, 0) : 0;
    return (VECTOR(T, 2))(first, skips ? fmin(axis.z - first, 4 * length + 12) : axis.z);
}

// `images` is their batch, height, width and channels. `sizes` is the bins down and across, and all
// the outputs.
kernel void roi_align(BUFFER(input), BUFFER(indices), BUFFER(grids), BUFFER(output), long4 images,
                      long4 sizes) {
    const uindex_t at = get_global_id(0);
    if (at >= sizes.z) {
        return;
    }
    const index_t channels = images.w;
    const index_t line = images.z * channels;
    const T height = images.y;
    const T width = images.z;
    const uindex_t bin = at / channels;
    const uindex_t row = bin / (uindex_t)sizes.y;
    const uindex_t box = row / (uindex_t)sizes.x;
    const long image = clamp(POINTER(long, indices)[box], 0L, images.x - 1);
    global const T* plane = POINTER(T, input) + (index_t)(image * images.y) * line + at % channels;
    grid_t down = vload4(2 * box, POINTER(T, grids));
    grid_t across = vload4(2 * box + 1, POINTER(T, grids));
    down.x += (T)(row % (uindex_t)sizes.x) * down.y;
    across.x += (T)(bin % (uindex_t)sizes.y) * across.y;
    const VECTOR(T, 2) ys = samples_near(down, height);
    const VECTOR(T, 2) xs = samples_near(across, width);

    T result = GREATEST ? -INFINITY : 0.0f;
    long visited = 0;
    for (int i = 0; i < ys.y; ++i) {
        const T y = down.x + (ys.x + i + 0.5f) * down.w;
        for (int j = 0; y >= -1 && y <= height && j < xs.y; ++j) {
            const T x = across.x + (xs.x + j + 0.5f) * across.w;
            if (!(x >= -1 && x <= width)) continue;
            const T inside_y = clamp(y, (T)0, height - 1);
            const T inside_x = clamp(x, (T)0, width - 1);
            const T fy = inside_y - floor(inside_y);
            const T fx = inside_x - floor(inside_x);
            global const T* corner =
                plane + (index_t)inside_y * line + (index_t)inside_x * channels;
            TANDEM_FOR (tap, 4) {
                const T weight = (tap / 2 ? fy : 1 - fy) * (tap % 2 ? fx : 1 - fx);
                const T term =
                    weight * corner[(tap / 2 && fy > 0) * line + (tap % 2 && fx > 0) * channels];
                result =
                    GREATEST ? formula_maximum(result, term) : result + (weight != 0 ? term : 0);
            }
            ++visited;
        }
    }
    const T samples = down.z * across.z;
    if (GREATEST && (visited == 0 || visited != samples)) result = formula_maximum(result, 0);
    POINTER(T, output)[at] = GREATEST ? result : result / fmax(samples, 1);
}
