// Greedy suppression. A work-group of ITEMS takes a list's candidates in order, ITEMS at a time.
// Each work-item tests its own against the boxes that are kept, and then against its neighbours'.
#include "helpers.h"

static inline float area_of(float4 box) { return (box.z - box.x) * (box.w - box.y); }

static inline bool overlaps(float4 a, float4 b, float limit) {
    const float2 sides = fmin(a.zw, b.zw) - fmax(a.xy, b.xy);
    const float shared = sides.x * sides.y;
    return sides.x > 0.0f && sides.y > 0.0f && shared / (area_of(a) + area_of(b) - shared) > limit;
}

// `sizes` is the classes, the boxes in a list, and the most to keep. `limits` is the overlap, and
// the lowest score. `order` sorts the scores from the best, after any NaN.
GROUP_OF(ITEMS)
kernel void suppress(BUFFER(boxes), BUFFER(scores), BUFFER(order), BUFFER(output), long4 sizes,
                     float2 limits) {
    local float4 rivals[ITEMS];
    local int alive[ITEMS];
    const index_t count = sizes.y;
    const index_t most = sizes.z;
    const index_t list = get_group_id(0);
    const int item = get_local_id(0);
    global const float4* all = POINTER(float4, boxes) + list / (index_t)sizes.x * count;
    global const float* score = POINTER(float, scores) + list * count;
    global const long* ranked = POINTER(long, order) + list * count;
    global long* kept = POINTER(long, output) + list * most;

    index_t size = 0;
    for (index_t first = 0; first < count && size < most && !(score[ranked[first]] < limits.y);
         first += ITEMS) {
        const index_t own = ranked[min(first + item, count - 1)];
        const float4 box = all[own];
        bool stays = first + item < count && score[own] >= limits.y;
        for (index_t i = 0; i < size && stays; ++i) {
            stays = !overlaps(all[kept[i]], box, limits.x);
        }
        rivals[item] = box;
        alive[item] = stays;
        for (int i = 0; i < ITEMS; ++i) {
            barrier(CLK_LOCAL_MEM_FENCE);
            const bool chosen = alive[i] && size < most;
            if (chosen && item == i) kept[size] = own;
            if (chosen && item > i && overlaps(rivals[i], box, limits.x)) alive[item] = false;
            size += chosen;
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
    for (index_t i = size + item; i < most; i += ITEMS) {
        kept[i] = -1;
    }
}
