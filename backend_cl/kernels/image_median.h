// The median of a window of 3 x 3 or 5 x 5, whose side is WIDTH.
#include "image.h"

#define ORDER(a, b)                          \
    {                                        \
        const float least = lesser_of(a, b); \
        b = greater_of(a, b);                \
        a = least;                           \
    }

// clang-format off
#define SORT_3(a, b, c) ORDER(a, b) ORDER(b, c) ORDER(a, b)
#define SORT_5(a, b, c, d, e) \
    ORDER(a, b) ORDER(d, e) ORDER(c, e) ORDER(c, d) ORDER(a, d) \
    ORDER(a, c) ORDER(b, e) ORDER(b, d) ORDER(b, c)
// clang-format on

static inline float lesser_of(float a, float b) {
    return sizeof(ELEMENT_T) == 1 ? fmin(a, b) : LESSER(a, b);
}
static inline float greater_of(float a, float b) {
    return sizeof(ELEMENT_T) == 1 ? fmax(a, b) : GREATER(a, b);
}

#if WIDTH == 5
#define SORT(v, first, step) \
    SORT_5(v[first], v[first + step], v[first + 2 * step], v[first + 3 * step], v[first + 4 * step])
#else
#define SORT(v, first, step) SORT_3(v[first], v[first + step], v[first + 2 * step])
#endif

// Once the rows and columns are sorted, the median is that of the rising diagonal, or for 5 x 5 of
// that and the nearest value of the diagonal on each side.
static inline float median_of(const float* sorted_rows) {
    float v[25];
    TANDEM_FOR (cell, WIDTH * WIDTH) v[cell] = sorted_rows[cell];
    TANDEM_FOR (x, WIDTH) {
        SORT(v, x, WIDTH)
    }
    SORT(v, WIDTH - 1, (WIDTH - 1))
    if (WIDTH == 5) {
        float below = greater_of(greater_of(v[3], v[7]), greater_of(v[11], v[15]));
        float above = lesser_of(lesser_of(v[9], v[13]), lesser_of(v[17], v[21]));
        SORT_3(below, v[12], above)
    }
    return v[WIDTH * WIDTH / 2];
}
