// One pass of Stockham's FFT. A work-item makes one point, from `radix` of the last pass's.
#include "helpers.h"

#define complex_t VECTOR(T, 2)

// `sizes` is the length, the radix, the stride after this pass, and all the points.
kernel void fft(BUFFER(input), BUFFER(twiddles), BUFFER(output), long4 sizes) {
    const uindex_t at = get_global_id(0);
    if (at >= sizes.w) {
        return;
    }
    const uindex_t length = sizes.x;
    const uindex_t radix = sizes.y;
    const uindex_t stride = sizes.z;
    const uindex_t point = at % length;
    const uindex_t step = point - point % stride;
    global const complex_t* x =
        POINTER(complex_t, input) + (at - point) + step % (length / radix) * radix + point % stride;

    complex_t sum = x[0];
    for (uindex_t q = 1, power = step; q < radix; ++q) {
        const complex_t w = POINTER(complex_t, twiddles)[power];
        const complex_t z = x[q * stride];
        sum = TANDEM_MAD(z.xx, w, TANDEM_MAD(z.yy, (complex_t)(-w.y, w.x), sum));
        power += power + step < length ? step : step - length;
    }
    POINTER(complex_t, output)[at] = sum;
}
