// Canny's peaks: 1 for a weak edge, and 255 for a strong one.
#include "image.h"

// The strongest channel's strength, dx and dy. Beyond the image they are 0.
static inline float3 gradient_at(global const ELEMENT_T* images, int4 size, int squares, int y,
                                 int x) {
    if (x < 0 || x >= size.x || y < 0 || y >= size.y) {
        return 0.0f;
    }
    float4 p[9];
    TANDEM_FOR (i, 9) {
        const int position =
            clamp(y + i / 3 - 1, 0, size.y - 1) * size.x + clamp(x + i % 3 - 1, 0, size.x - 1);
        p[i] = load_pixel(images + (START_OF(size) + position) * CHANNELS);
    }
    const float4 dx = (p[2] - p[0]) + 2 * (p[5] - p[3]) + (p[8] - p[6]);
    const float4 dy = (p[6] - p[0]) + 2 * (p[7] - p[1]) + (p[8] - p[2]);
    const float4 strength = squares ? dx * dx + dy * dy : fabs(dx) + fabs(dy);
    float3 best = 0.0f;
    TANDEM_FOR (c, CHANNELS) {
        if (c == 0 || CHANNEL(strength, c) > best.x) {
            best = (float3)(CHANNEL(strength, c), CHANNEL(dx, c), CHANNEL(dy, c));
        }
    }
    return best;
}

kernel void image_mark_edges(BUFFER(input), BUFFER(output), int4 size, float low, float high,
                             int squares) {
    if (IS_PAST(size)) {
        return;
    }
    global const ELEMENT_T* images = POINTER(ELEMENT_T, input);
    const float3 own = gradient_at(images, size, squares, ROW, COLUMN);
    bool is_peak = own.x > low;
    if (is_peak) {
        // 13573 / 32768 is tan(22.5 degrees).
        const float limit = fabs(own.y) * (13573.0f / 32768);
        const int down = fabs(own.z) < limit ? 0 : 1;
        const int right = !down                                   ? 1
                          : fabs(own.z) - 2 * fabs(own.y) > limit ? 0
                          : (own.y < 0) != (own.z < 0)            ? -1
                                                                  : 1;
        const float before = gradient_at(images, size, squares, ROW - down, COLUMN - right).x;
        const float after = gradient_at(images, size, squares, ROW + down, COLUMN + right).x;
        is_peak = own.x > before && (down && right ? own.x > after : own.x >= after);
    }
    POINTER(uchar, output)[OFFSET_IN(size)] = !is_peak ? 0 : own.x > high ? 255 : 1;
}
