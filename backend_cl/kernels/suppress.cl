// Greedy suppression. A work-group of ITEMS takes a list, and for each box that is kept in turn,
// its work-items strike out the later ones that overlap it.
#include "helpers.h"

static inline float area_of(float4 box) { return (box.z - box.x) * (box.w - box.y); }

static inline bool overlaps(float4 a, float4 b, float limit) {
    const float2 sides = fmin(a.zw, b.zw) - fmax(a.xy, b.xy);
    const float shared = sides.x * sides.y;
    return sides.x > 0.0f && sides.y > 0.0f && shared / (area_of(a) + area_of(b) - shared) > limit;
}

// `sizes` is the boxes in a list, and the most to keep.
GROUP_OF(ITEMS)
kernel void suppress(BUFFER(boxes), BUFFER(candidates), BUFFER(output), long2 sizes, float limit) {
    const index_t count = sizes.x;
    const index_t first = (index_t)get_group_id(0) * count;
    const index_t item = get_local_id(0);
    global const float4* list = POINTER(float4, boxes) + first;
    global volatile uchar* kept = POINTER(uchar, output) + first;
    for (index_t j = item; j < count; j += ITEMS) {
        kept[j] = sizes.y > 0 ? POINTER(uchar, candidates)[first + j] : 0;
    }
    long room = sizes.y;
    for (index_t i = 0; i < count; ++i) {
        barrier(CLK_GLOBAL_MEM_FENCE);
        const bool chosen = kept[i];
        room -= chosen ? 1 : 0;
        for (index_t j = chosen ? i + 1 + item : count; j < count; j += ITEMS) {
            if (room == 0 || overlaps(list[i], list[j], limit)) kept[j] = 0;
        }
    }
}
