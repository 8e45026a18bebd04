// Softmax, or with LOG its logarithm. A group of ITEMS takes a row.
#include "formulas.h"
#include "group_reduce.h"

GROUP_OF(ITEMS)
kernel void softmax(BUFFER(input), BUFFER(output), long row_length) {
    local float tops[ITEMS];
    local float totals[ITEMS];
    const index_t length = row_length;
    global const float* from = POINTER(float, input) + (index_t)get_group_id(0) * length;
    global float* to = POINTER(float, output) + (index_t)get_group_id(0) * length;

    float top = -INFINITY;
    for (index_t i = get_local_id(0); i < length; i += ITEMS) {
        top = formula_maximum(top, from[i]);
    }
    GROUP_REDUCE(top, formula_maximum, tops);

    // Kahan's summation, so that a row of millions does not lose its small terms.
    float total = 0.0f;
    float lost = 0.0f;
    for (index_t i = get_local_id(0); i < length; i += ITEMS) {
        const float term = exp(from[i] - top) - lost;
        const float sum = total + term;
        lost = (sum - total) - term;
        total = sum;
    }
    GROUP_REDUCE(total, formula_add, totals);

    const float scale = LOG ? log(total) : 1.0f / total;
    for (index_t i = get_local_id(0); i < length; i += ITEMS) {
        to[i] = LOG ? from[i] - top - scale : exp(from[i] - top) * scale;
    }
}
