// Products in f64 and in wide integers. An item makes one element.
#include "formulas.h"
#include "strided.h"

// `sizes` is m, n, k and the output's elements. The strides of `products` count whole matrices.
kernel void plain_matmul(BUFFER(a), BUFFER(b), BUFFER(c), long4 sizes, STRIDED_PAIR(products),
                         int transposed) {
    const uindex_t at = get_global_id(0);
    if (at >= sizes.w) {
        return;
    }
    const uindex_t m = sizes.x;
    const uindex_t n = sizes.y;
    const index_t k = sizes.z;
    const index2_t matrices = PLACES_OF(products, at / n / m);
    global const T* row = POINTER(T, a) + (matrices.x * m + at / n % m) * k;
    global const T* column = POINTER(T, b) + matrices.y * k * n + at % n * (transposed ? k : 1);
    T sum = 0;
    for (index_t term = 0; term < k; ++term) {
        sum = formula_add(sum, formula_multiply(row[term], column[term * (transposed ? 1 : n)]));
    }
    POINTER(T, c)[at] = sum;
}
