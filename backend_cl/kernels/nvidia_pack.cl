// Packs B for nvidia_gemm.cl. Each column becomes a row of its terms, padded with zeros to whole
// chunks of 16 bytes. If f32 is SPLIT, the high parts come first and then the low ones. Integers
// are followed by a chunk that starts with their total.
#include "nvidia_ptx.h"

#define RUN (16 / TERM_BYTES)

// `sizes`: the columns of one matrix, the terms, the packed rows, and their pitch.
// `strides`: between columns, between terms, and how many terms come before the next cell of a
// filter.
kernel void nvidia_pack(BUFFER(source), BUFFER(target), long4 sizes, long4 strides) {
    // Two neighbouring items fill one sector of memory.
    const uindex_t pair = get_global_id(0) / 2;
    const index_t row = pair % (uindex_t)sizes.z;
    const int first = (pair / (uindex_t)sizes.z * 2 + get_global_id(0) % 2) * RUN;
    const int k = sizes.y;
    if (first >= k) {
        return;
    }
    const uindex_t n = sizes.x;
    global const TYPE(B_KIND)* column =
        POINTER(TYPE(B_KIND), source) + (row / n * n * k + row % n * (index_t)strides.x);
    global uint4* to =
        (global uint4*)(POINTER(TYPE(B_KIND), target) + (row * (index_t)sizes.w + first));
    const int chunks = (k + RUN - 1) / RUN;
    const uint cell_terms = strides.z;
#define TERM(term)                                       \
    column[cell_terms == k ? (term) * (index_t)strides.y \
                           : (term) % cell_terms * (index_t)strides.y + (term) / cell_terms]

    union {
        uint4 words;
        float4 floats;
        TYPE(B_KIND) terms[RUN];
    } chunk;
    UNROLL for (int i = 0; i < RUN; ++i) chunk.terms[i] = first + i < k ? TERM(first + i) : 0;

    const float4 x = chunk.floats;
    if (SPLIT) {
        // A value that cannot be split is kept whole, behind a NaN.
        const uint4 high = high_part(x);
        const int4 fits = isless(fabs(x), (float4)(0x1p100f));
        to[0] = select((uint4)(0x7fffffff), high, fits);
        to[chunks] = select(chunk.words, low_part(x, high), fits);
    } else {
        to[0] = TERM_BYTES == 4 ? (uint4)(to_tf32(x.x), to_tf32(x.y), to_tf32(x.z), to_tf32(x.w)) : chunk.words;
    }
    if (TERM_BYTES == 1 && first == 0) {
        int total = 0;
        for (int term = 0; term < k; ++term) total += TERM(term);
        to[chunks] = (uint4)(total, 0, 0, 0);
    }
}
