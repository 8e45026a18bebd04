// The median of a window of SIZE x SIZE, which is 3 or 5. An item makes one channel.
#include "image.h"

#define ORDER(a, b)                                                             \
    {                                                                           \
        const float least = sizeof(ELEMENT_T) == 1 ? fmin(a, b) : LESSER(a, b); \
        b = sizeof(ELEMENT_T) == 1 ? fmax(a, b) : GREATER(a, b);                \
        a = least;                                                              \
    }

// clang-format off
#define SORT_3(a, b, c) ORDER(a, b) ORDER(b, c) ORDER(a, b)
#define SORT_5(a, b, c, d, e) \
    ORDER(a, b) ORDER(d, e) ORDER(c, e) ORDER(c, d) ORDER(a, d) ORDER(a, c) ORDER(b, e) ORDER(b, d) ORDER(b, c)
// clang-format on

#if SIZE == 3
#define SORT(first, step) SORT_3(v[first], v[first + step], v[first + 2 * step])
#else
#define SORT(first, step) \
    SORT_5(v[first], v[first + step], v[first + 2 * step], v[first + 3 * step], v[first + 4 * step])
#endif

// Once the columns and rows are sorted, the median is that of the rising diagonal, or for 5 x 5 of
// that and the nearest value of the diagonal on each side.
static inline float median_of(float* v) {
    UNROLL for (int x = 0; x < SIZE; ++x) { SORT(x, SIZE) }
    UNROLL for (int y = 0; y < SIZE; ++y) { SORT(y * SIZE, 1) }
    SORT(SIZE - 1, (SIZE - 1))
#if SIZE == 5
    float below = GREATER(GREATER(v[3], v[7]), GREATER(v[11], v[15]));
    float above = LESSER(LESSER(v[9], v[13]), LESSER(v[17], v[21]));
    SORT_3(below, v[12], above)
#endif
    return v[SIZE * SIZE / 2];
}

kernel void image_median(BUFFER(input), BUFFER(output), int4 size, float outside) {
    if (COLUMN >= size.x * CHANNELS || ROW >= size.y || IMAGE >= size.z) {
        return;
    }
    const index_t start = START_OF(size) * CHANNELS;
    global const ELEMENT_T* channel = POINTER(ELEMENT_T, input) + start + COLUMN % CHANNELS;
    float values[SIZE * SIZE];
    UNROLL for (int cell = 0; cell < SIZE * SIZE; ++cell) {
        const int y = within(ROW + cell / SIZE - SIZE / 2, size.y, size.w);
        const int x = within(COLUMN / CHANNELS + cell % SIZE - SIZE / 2, size.x, size.w);
        values[cell] = (x | y) < 0 ? outside : channel[(y * size.x + x) * CHANNELS];
    }
    POINTER(ELEMENT_T, output)[start + ROW * size.x * CHANNELS + COLUMN] = median_of(values);
}
