// Some rows of quantised weights as floats, for a GEMM. A work-item decodes one word.
#include "blocks.h"

// `sizes` is K, the words in a row, the first row, and the words in all the rows.
kernel void blocks_widen(BLOCK_PARAMETERS(w), BUFFER(output), long4 sizes) {
    const uindex_t item = get_global_id(0);
    if (item >= sizes.w) {
        return;
    }
    const index_t k = sizes.x;
    const uindex_t words = sizes.y;
    const index_t at = (index_t)sizes.z * words + item;
    const index_t block = at / (BLOCK / WORD_CODES);
    const uint word = POINTER(uint, w)[at];
    const float zero = ZERO_OF(w, block);
    const float scale = SCALE_OF(w, block);
    const index_t first = item % words * WORD_CODES;
    global stored_t* to = POINTER(stored_t, output) + (item / words * k + first);
    TANDEM_FOR (quad, WORD_CODES / 4) {
        const int i = quad * 4;
        const float4 codes = (float4)(decoded(word, i, zero), decoded(word, i + 1, zero),
                                      decoded(word, i + 2, zero), decoded(word, i + 3, zero));
        STORE4(STORED)(to + i, codes * scale, k - first - i, ALIGNED);
    }
}
