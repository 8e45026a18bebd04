// Combines the pixels of a small window of HEIGHT x WIDTH into OUT_T, as COMBINE says.
//
// A row is seen as elements, whose neighbours are `channels` apart. A work-group makes ROWS rows of
// a tile. Each work-item reads one column of elements into local memory, and then all but those in
// the tile's margins make one column of the result.
#include "image_median.h"

enum { SEPARABLE, FIXED, LEAST, GREATEST, FILTER, MEDIAN };

#define IS_SEPARABLE (COMBINE < FILTER)
#define ROWS_READ (ROWS + HEIGHT - 1)

// One pass of a separable window, over `count` values.
static inline float combined(const float* values, global const float* weights, const int count) {
    float result = COMBINE < LEAST ? 0.0f : values[0];
    UNROLL
    for (int i = 0; i < count; ++i) {
        result = COMBINE == LEAST      ? lesser_of(result, values[i])
                 : COMBINE == GREATEST ? greater_of(result, values[i])
                                       : result + values[i] * weights[i];
    }
    return result;
}

// Fixed weights and the sums down are whole numbers below 2^16, whose bits the tile holds.
static inline float fixed_across(const float* values, global const float* weights, uint sum) {
    TANDEM_FOR (x, WIDTH) sum += as_uint(values[x]) * (uint)weights[x] >> 16;
    return sum >> 8;
}

static inline float filtered(const float* values, global const float* weights) {
    float sum = 0.0f;
    TANDEM_FOR (cell, HEIGHT * WIDTH) {
        const bool skipped = sizeof(ELEMENT_T) > 1 && weights[cell] == 0;
        sum = skipped ? sum : sum + values[cell] * weights[cell];
    }
    return sum;
}

// A separable window's weights down come before those across.
GROUP_OF(ITEMS)
kernel void image_tile(BUFFER(input), BUFFER(weights), BUFFER(output), int4 size, int channels,
                       float outside, int bias) {
    local int rows[ROWS_READ];
    local float tile[IS_SEPARABLE ? ROWS : ROWS_READ][ITEMS];
    global const float* weights = POINTER(float, weights);
    const int item = get_local_id(0);
    const int top = ROW * ROWS;
    const int pitch = size.x * channels;
    const int made = ITEMS - (WIDTH - 1) * channels;
    const int element = COLUMN / ITEMS * made + item;

    for (int i = item; i < ROWS_READ; i += ITEMS) {
        rows[i] = within(top + i - HEIGHT / 2, size.y, size.w) * pitch;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int x = within(element / channels - WIDTH / 2, size.x, size.w);
    global const ELEMENT_T* source =
        POINTER(ELEMENT_T, input) + (START_OF(size) + max(x, 0)) * channels + element % channels;
    float column[ROWS_READ];
    TANDEM_FOR (i, ROWS_READ) {
        const float value = source[max(rows[i], 0)];
        column[i] = (x | rows[i]) < 0 ? outside : value;
    }
    TANDEM_FOR (i, (IS_SEPARABLE ? ROWS : ROWS_READ)) {
        const float value = IS_SEPARABLE ? combined(column + i, weights, HEIGHT) : column[i];
        tile[i][item] = COMBINE == FIXED ? as_float((uint)value) : value;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item >= made || element >= pitch) {
        return;
    }

    global OUT_T* target =
        POINTER(OUT_T, output) + START_OF(size) * channels + top * pitch + element;
    float values[(IS_SEPARABLE ? ROWS : ROWS_READ) * WIDTH];
    TANDEM_FOR (i, (IS_SEPARABLE ? ROWS : ROWS_READ)) {
        TANDEM_FOR (at, WIDTH) values[i * WIDTH + at] = tile[i][item + at * channels];
        if (COMBINE == MEDIAN) {
            SORT(values, i * WIDTH, 1)
        }
        const int y = IS_SEPARABLE ? i : i - (HEIGHT - 1);
        if (y >= 0 && top + y < size.y) {
            const float* window = values + y * WIDTH;
            target[y * pitch] =
                LEVEL(OUT_T, COMBINE == MEDIAN   ? median_of(window)
                             : COMBINE == FILTER ? filtered(window, weights)
                             : COMBINE == FIXED  ? fixed_across(window, weights + HEIGHT, bias)
                                                 : combined(window, weights + HEIGHT, WIDTH));
        }
    }
}
