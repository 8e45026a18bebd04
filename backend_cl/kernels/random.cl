// A work-item makes four numbers. The CPU's random.cpp does the same sums and products in the same
// order.
#include "helpers.h"

static inline uint4 philox(ulong key, ulong index, ulong stream) {
    uint4 x = (uint4)((uint)index, (uint)(index >> 32), (uint)stream, (uint)(stream >> 32));
    for (uint i = 0; i < 10; ++i) {
        x = (uint4)(mul_hi(0xcd9e8d57u, x.z) ^ x.y ^ ((uint)key + i * 0x9e3779b9u),
                    0xcd9e8d57u * x.z,
                    mul_hi(0xd2511f53u, x.x) ^ x.w ^ ((uint)(key >> 32) + i * 0xbb67ae85u),
                    0xd2511f53u * x.x);
    }
    return x;
}

// sqrt(-2 log(u)), where u is in (0, 1].
static inline float2 radius_of(uint2 bits) {
    const int2 u = as_int2((convert_float2_rte(bits) + 0.5f) * 0x1p-32f);
    const int2 exponent = (u - 0x3f3504f3) >> 23;
    const float2 f = as_float2(u - exponent * (1 << 23)) - 1.0f;
    float2 sum = ((0.0863437664f * f - 0.141990166f) * f + 0.149093745f) * f - 0.165829265f;
    sum = ((sum * f + 0.199629129f) * f - 0.250013645f) * f + 0.333340005f;
    sum = (sum * f - 0.499999943f) * f + 1.0f;
    const float2 minus_log = fabs(sum * f + convert_float2(exponent) * 0.693147181f);
    // Newton's method for the reciprocal of the root.
    float2 y = as_float2(0x5f3759df - (as_int2(minus_log + minus_log) >> 1));
    for (int i = 0; i < 3; ++i) {
        y = y * (1.5f - minus_log * y * y);
    }
    return (minus_log + minus_log) * y;
}

// Of a fraction of a quarter turn.
static inline float2 sine_of(float2 fraction) {
    const float2 angle = fraction * 1.57079633f;
    const float2 square = angle * angle;
    const float2 sum = (-2.3856245e-8f * square + 2.75235197e-6f) * square - 0.000198408315f;
    return (((sum * square + 0.00833333082f) * square - 0.166666666f) * square + 1.0f) * angle;
}

// `sizes` is the count, the stream, and whether the numbers are normal.
kernel void random(BUFFER(key), BUFFER(output), long4 sizes) {
    const long index = get_global_id(0);
    if (4 * index >= sizes.x) {
        return;
    }
    const uint4 words = philox(*POINTER(ulong, key), index, sizes.y);
    float4 numbers = convert_float4(words >> 8) * 0x1p-24f;
    if (sizes.z) {
        // The two low bits choose the quadrant.
        const float2 radius = radius_of(words.even);
        numbers.even = as_float2(as_uint2(radius * sine_of(1.0f - numbers.odd)) ^ words.odd << 31);
        numbers.odd = as_float2(as_uint2(radius * sine_of(numbers.odd)) ^ words.odd >> 1 << 31);
    }
    store_partial(POINTER(float, output) + 4 * index, numbers, min(sizes.x - 4 * index, 4L));
}
