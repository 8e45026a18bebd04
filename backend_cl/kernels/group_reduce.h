#ifndef TANDEM_GROUP_REDUCE_H
#define TANDEM_GROUP_REDUCE_H

// Replaces `value` in each of a group's ITEMS, a power of two, by the combination of them all.
#define GROUP_REDUCE(value, combine, scratch)                                     \
    do {                                                                          \
        const int item_ = get_local_id(0);                                        \
        scratch[item_] = value;                                                   \
        barrier(CLK_LOCAL_MEM_FENCE);                                             \
        for (int span_ = ITEMS / 2; span_ > 0; span_ /= 2) {                      \
            if (item_ < span_) {                                                  \
                scratch[item_] = combine(scratch[item_], scratch[item_ + span_]); \
            }                                                                     \
            barrier(CLK_LOCAL_MEM_FENCE);                                         \
        }                                                                         \
        value = scratch[0];                                                       \
    } while (0)

#endif
