// A work-group of GROUP work-items has ITEMS of them, a power of two, on each of its rows.
#ifndef TANDEM_GROUP_REDUCE_H
#define TANDEM_GROUP_REDUCE_H

#define OWN_ROW ((index_t)(get_global_id(0) / ITEMS))
#define ROW_LANE ((int)(get_local_id(0) % ITEMS))

// Replaces `value` in each work-item by the reduction over its row. `scratch` has GROUP elements.
#define GROUP_REDUCE(value, combine, scratch)                                     \
    do {                                                                          \
        const int item_ = get_local_id(0);                                        \
        scratch[item_] = value;                                                   \
        barrier(CLK_LOCAL_MEM_FENCE);                                             \
        for (int span_ = ITEMS / 2; span_ > 0; span_ /= 2) {                      \
            if (ROW_LANE < span_) {                                               \
                scratch[item_] = combine(scratch[item_], scratch[item_ + span_]); \
            }                                                                     \
            barrier(CLK_LOCAL_MEM_FENCE);                                         \
        }                                                                         \
        value = scratch[item_ - ROW_LANE];                                        \
    } while (0)

#endif
