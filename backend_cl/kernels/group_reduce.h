// A work-group of GROUP work-items has ITEMS of them, a power of two, on each of its rows. With
// SHUFFLES or WARP_SHUFFLES, those of a sub-group exchange their values without local memory.
#ifndef TANDEM_GROUP_REDUCE_H
#define TANDEM_GROUP_REDUCE_H

#include "helpers.h"

#define OWN_ROW ((index_t)(get_global_id(0) / ITEMS))
#define ROW_LANE ((int)(get_local_id(0) % ITEMS))
#define SUM_OF(a, b) ((a) + (b))

// GROUP_REDUCE replaces `value` in each work-item by the reduction over its row. `scratch` has
// GROUP elements of its type.
#if defined(SHUFFLES) || (defined(WARP_SHUFFLES) && defined(__NV_CL_C_VERSION))

#ifdef WARP_SHUFFLES
#define SUB_GROUP 32
#define SHUFFLE(type, scalar, value, mask)                       \
    do {                                                         \
        union {                                                  \
            uint words[(sizeof(type) + 3) / 4];                  \
            type whole;                                          \
        } own_ = {{0}};                                          \
        own_.whole = value;                                      \
        TANDEM_FOR (i_, (sizeof(type) + 3) / 4)                  \
            own_.words[i_] = shuffle_word(own_.words[i_], mask); \
        value = own_.whole;                                      \
    } while (0)

static inline uint shuffle_word(uint word, uint mask) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(word) : "r"(mask));
    return word;
}
#else
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#define SUB_GROUP ((int)get_max_sub_group_size())
#define SHUFFLE(type, scalar, value, mask) \
    value = JOIN(as_, type)(sub_group_shuffle_xor(JOIN(as_, scalar)(value), mask))
#endif

#define GROUP_REDUCE_AS(type, scalar, value, combine, scratch)                       \
    do {                                                                             \
        const int width_ = min(ITEMS, SUB_GROUP);                                    \
        for (int span_ = 1; span_ < width_; span_ *= 2) {                            \
            type other_ = value;                                                     \
            SHUFFLE(type, scalar, other_, (uint)span_);                              \
            value = combine(value, other_);                                          \
        }                                                                            \
        if (width_ < ITEMS) {                                                        \
            const int first_ = get_local_id(0) - ROW_LANE;                           \
            if (ROW_LANE % width_ == 0) scratch[first_ + ROW_LANE / width_] = value; \
            barrier(CLK_LOCAL_MEM_FENCE);                                            \
            value = scratch[first_];                                                 \
            for (int i_ = 1; i_ < ITEMS / width_; ++i_) {                            \
                value = combine(value, scratch[first_ + i_]);                        \
            }                                                                        \
        }                                                                            \
    } while (0)

#else

#define GROUP_REDUCE_AS(type, scalar, value, combine, scratch)                    \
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

#define GROUP_REDUCE(type, value, combine, scratch) \
    GROUP_REDUCE_AS(type, type, value, combine, scratch)

// The same for the sum of a float2.
#define GROUP_SUM_PAIR(value, scratch) GROUP_REDUCE_AS(float2, ulong, value, SUM_OF, scratch)

#endif
