// Packs B for nvidia_gemm.cl. Each column becomes a row along K, padded with zeros to whole
// chunks of 16 bytes. For TF32X3, the high parts come first and then the low ones. Integers
// are followed by a chunk that starts with their total.
#include "nvidia_ptx.h"

#define CHUNK (16 / ELEMENT_BYTES)

// `sizes`: the columns of one matrix, K, the packed rows, and their pitch.
// `strides`: between columns, along K, and how much of K comes before the next tap of a filter.
// `groups`: the inputs and the outputs of one, and how many lie along the diagonal of each matrix.
kernel void nvidia_pack(BUFFER(source), BUFFER(target), long4 sizes, long4 strides, int4 groups) {
    // Two neighbouring work-items fill one sector of memory.
    const uindex_t pair = get_global_id(0) / 2;
    const index_t row = pair % (uindex_t)sizes.z;
    const int first = (pair / (uindex_t)sizes.z * 2 + get_global_id(0) % 2) * CHUNK;
    const int k = sizes.y;
    if (first >= k) {
        return;
    }
    const uindex_t n = sizes.x;
    global const TYPE(B_KIND)* column =
        POINTER(TYPE(B_KIND), source) + (row / n * n * k + row % n * (index_t)strides.x);
    global uint4* to =
        (global uint4*)(POINTER(TYPE(B_KIND), target) + (row * (index_t)sizes.w + first));
    const int chunks = (k + CHUNK - 1) / CHUNK;
    const uint tap_length = strides.z;
    const uint first_own = (uindex_t)row / groups.y % groups.z * groups.x;
#define INPUT_OF(kk) ((tap_length == k ? (kk) : (kk) % tap_length) - first_own)
#define ELEMENT_AT(kk)                                                                           \
    (INPUT_OF(kk) < groups.x                                                                     \
         ? column[INPUT_OF(kk) * (index_t)strides.y + (tap_length == k ? 0 : (kk) / tap_length)] \
         : 0)

    union {
        uint4 words;
        float4 floats;
        TYPE(B_KIND) elements[CHUNK];
    } chunk;
    TANDEM_FOR (i, CHUNK) chunk.elements[i] = first + i < k ? ELEMENT_AT(first + i) : 0;

    const float4 x = chunk.floats;
    if (TF32X3) {
        // A value that cannot be split is kept whole, behind a NaN.
        const uint4 high = high_part(x);
        const int4 fits = isless(fabs(x), (float4)(0x1p100f));
        to[0] = select((uint4)(0x7fffffff), high, fits);
        to[chunks] = select(chunk.words, low_part(x, high), fits);
    } else {
        to[0] = ELEMENT_BYTES == 4 ? (uint4)(to_tf32(x.x), to_tf32(x.y), to_tf32(x.z), to_tf32(x.w))
                                   : chunk.words;
    }
    if (ELEMENT_BYTES == 1 && first == 0) {
        int total = 0;
        for (int kk = 0; kk < k; ++kk) total += ELEMENT_AT(kk);
        to[chunks] = (uint4)(total, 0, 0, 0);
    }
}
