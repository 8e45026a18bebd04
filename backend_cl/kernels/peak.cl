// Chains of multiply-adds in registers, by `fma` or by `mad`. With factors of 1, a work-item's
// result is 32 times the number of turns.
#include "helpers.h"

#define CHAINS(multiply_add)                                                                   \
    for (int turn = 0; turn < turns; ++turn) {                                                 \
        TANDEM_FOR (i, 8) x[i] = multiply_add(x[i], (float4)(factors.x), (float4)(factors.y)); \
    }

kernel void peak(BUFFER(output), int turns, int is_fused, float2 factors) {
    const float4 start = (float4)(0.0f, 1.0f, 2.0f, 3.0f) + get_local_id(0) % 4;
    float4 x[8];
    TANDEM_FOR (i, 8) x[i] = start + 8 * i;
    if (is_fused) {
        CHAINS(fma)
    } else {
        CHAINS(mad)
    }
    float4 sum = 0.0f;
    TANDEM_FOR (i, 8) sum += x[i] - (start + 8 * i);
    POINTER(float, output)[get_global_id(0)] = sum.x + sum.y + sum.z + sum.w;
}
