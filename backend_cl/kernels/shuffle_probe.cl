// Gives each work-item the sum of its row.
#include "group_reduce.h"

GROUP_OF(GROUP)
kernel void shuffle_probe(BUFFER(input), BUFFER(output)) {
    local float sums[GROUP];
    float value = POINTER(float, input)[get_global_id(0)];
    GROUP_REDUCE(float, value, SUM_OF, sums);
    POINTER(float, output)[get_global_id(0)] = value;
}
