// Products in f64 and in wide integers. A work-item makes one element.
#include "formulas.h"
#include "strided.h"

// `sizes` is m, n, k and the output's elements. The strides of `batch` count whole matrices.
kernel void plain_matmul(BUFFER(a), BUFFER(b), BUFFER(c), long4 sizes, STRIDED_PAIR(batch),
                         int transposed) {
    const uindex_t at = get_global_id(0);
    if (at >= sizes.w) {
        return;
    }
    const uindex_t m = sizes.x;
    const uindex_t n = sizes.y;
    const index_t k = sizes.z;
    const index2_t matrices = OFFSETS_OF(batch, at / n / m);
    global const T* row = POINTER(T, a) + (matrices.x * m + at / n % m) * k;
    global const T* column = POINTER(T, b) + matrices.y * k * n + at % n * (transposed ? k : 1);
    T acc = 0;
    for (index_t kk = 0; kk < k; ++kk) {
        acc = formula_add(acc, formula_multiply(row[kk], column[kk * (transposed ? 1 : n)]));
    }
    POINTER(T, c)[at] = acc;
}
