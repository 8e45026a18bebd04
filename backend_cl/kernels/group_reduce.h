// A group of GROUP items is teams of ITEMS, a power of two. Each team works on one row.
#ifndef TANDEM_GROUP_REDUCE_H
#define TANDEM_GROUP_REDUCE_H

#define TEAM ((index_t)(get_global_id(0) / ITEMS))
#define MEMBER ((int)(get_local_id(0) % ITEMS))

// Replaces `value` in each item by the combination of its team's. `scratch` has GROUP elements.
#define GROUP_REDUCE(value, combine, scratch)                                     \
    do {                                                                          \
        const int item_ = get_local_id(0);                                        \
        scratch[item_] = value;                                                   \
        barrier(CLK_LOCAL_MEM_FENCE);                                             \
        for (int span_ = ITEMS / 2; span_ > 0; span_ /= 2) {                      \
            if (MEMBER < span_) {                                                 \
                scratch[item_] = combine(scratch[item_], scratch[item_ + span_]); \
            }                                                                     \
            barrier(CLK_LOCAL_MEM_FENCE);                                         \
        }                                                                         \
        value = scratch[item_ - MEMBER];                                          \
    } while (0)

#endif
