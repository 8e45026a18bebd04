// GroupNorm, with a work-group for each part of one group of an image's channels. Each work-item
// holds HELD packets of LANES neighbouring channels. A group of one part takes one launch. For
// more, one launch MEASURES the parts, and the next MERGES their moments and normalises.
#include "division.h"
#include "epilogue.h"
#include "group_reduce.h"
#include "moments.h"

#define PART (ITEMS * HELD)

// `sizes` is the pixels, the channels, the groups and the parts. `by_packets` is the reciprocal of
// a group's packets in a pixel.
GROUP_OF(ITEMS)
kernel void group_norm(HOOK_PARAMETERS BUFFER(input), BUFFER(parts), BUFFER(output), int4 sizes,
                       int2 by_packets, float epsilon, EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    local float totals[ITEMS];
    local float2 pairs[ITEMS];
    const uint parts = MEASURES || MERGES ? sizes.w : 1;
    const uint group = (uint)OWN_ROW % sizes.z;
    const uint part = (uint)OWN_ROW / sizes.z % parts;
    const uint image = (uint)OWN_ROW / sizes.z / parts;
    const int width = (uint)sizes.y / sizes.z;
    const int packets = sizes.x * (width / LANES);
    global float2* measured = POINTER(float2, parts) + (image * sizes.z + group) * parts;

#define PACKET(q) (int)(part * PART + (q) * ITEMS + ROW_LANE)
#define COUNT(q) (PACKET(q) < packets ? LANES : 0)
#define PIXEL(q) (int)quotient_of(PACKET(q), by_packets)
#define CHANNEL(q) ((int)group * width + PACKET(q) * LANES - PIXEL(q) * width)
#define AT(q) (((index_t)image * sizes.x + PIXEL(q)) * sizes.y + CHANNEL(q))
#define PACKETS_IN(part) min(packets - (int)(part) * PART, PART)

    float4 held[HELD];
    TANDEM_FOR (q, HELD) {
        held[q] = LOAD4(STORED)(POINTER(stored_t, input) + AT(q), COUNT(q), LANES == 4);
    }

    float total = 0.0f;
    float2 sums = 0.0f;
#if MERGES
    const float share = 1.0f / packets;
    for (uint i = ROW_LANE; i < parts; i += ITEMS) total += PACKETS_IN(i) * measured[i].x;
#else
    const float share = 1.0f / (PACKETS_IN(part) * LANES);
    TANDEM_FOR (q, HELD) total += LANES == 4 ? sum_of_lanes(held[q]) : held[q].x;
#endif
    GROUP_REDUCE(float, total, SUM_OF, totals);
    const float rough = total * share;
#if MERGES
    for (uint i = ROW_LANE; i < parts; i += ITEMS) {
        sums += sums_about(rough, PACKETS_IN(i), measured[i]);
    }
#else
    TANDEM_FOR (q, HELD) {
        const float4 x = held[q] - (COUNT(q) > 0 ? rough : 0.0f);
        sums +=
            LANES == 4 ? (float2)(sum_of_lanes(x), sum_of_lanes(x * x)) : (float2)(x.x, x.x * x.x);
    }
#endif
    GROUP_SUM_PAIR(sums, pairs);
    const float2 moments = moments_about(rough, sums, share);

#if MEASURES
    if (ROW_LANE == 0) measured[part] = moments;
#else
    const float factor = rsqrt(moments.y + epsilon);
    TANDEM_FOR (q, HELD) {
        EPILOGUE_AND_STORE(POINTER(output_t, output), (held[q] - moments.x) * factor, AT(q),
                           CHANNEL(q), COUNT(q));
    }
#endif
}
