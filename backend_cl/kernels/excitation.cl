// Squeeze-and-excitation: the mean of each channel, and two small layers that make its gate.
//
//     image [pixels][channels]  ->  means  -> [channels][hidden] ->  hidden  ->
//                                             [hidden][channels] ->  gates
//
// A work-group has one image. Each of the three is a weighted sum down the columns of a matrix, and
// leaves its results in local memory for the next. The host defines these:
//   ITEMS                         the work-group's size, a power of two
//   MOST_CHANNELS, MOST_HIDDEN    the room in local memory
//   SQUEEZES                      whether it takes the means, or else is given them
//   FIRST, SECOND                 the layers' formulas
//   FIRST_BIAS, SECOND_BIAS       the kinds of their biases
//   HIDDEN_ALIGNED                whether the hidden layer is whole quads. The channels are
#include "formulas.h"
#include "storage.h"

// The work-items side by side along a row. The others take later rows.
static inline int quads_across(int columns) {
    return min(1 << (32 - clz((columns + 3) / 4 - 1)), ITEMS);
}

// The sums of some quads of columns from `first` on, in the first `across` work-items. With no
// weights, each row counts once.
static inline float4 column_sums(global const stored_t* matrix, int rows, int columns, int first,
                                 const bool aligned, local const float* weights,
                                 const bool has_weights, local float4* partial) {
    const int item = get_local_id(0);
    const int across = quads_across(columns);
    const int column = first + (item & (across - 1)) * 4;
    float4 sums = 0.0f;
    UNROLL_BY(8)
    for (int row = item / across; row < rows; row += ITEMS / across) {
        const float4 quad =
            LOAD4(STORED)(matrix + (row * columns + column), columns - column, aligned);
        sums = has_weights ? TANDEM_MAD((float4)(weights[row]), quad, sums) : sums + quad;
    }
    partial[item] = sums;
    for (int span = ITEMS / 2; span >= across; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < span) partial[item] += partial[item + span];
    }
    return partial[item];
}

// Stores `value` of each column's sum, and has `keep` take it as it was stored.
#define FOR_COLUMNS(columns, sums_from_first, value, result, keep)            \
    for (int first = 0; first < columns; first += 4 * ITEMS) {                \
        const float4 sums = sums_from_first;                                  \
        TANDEM_FOR (lane, 4) {                                                \
            const int column = first + 4 * (int)get_local_id(0) + lane;       \
            const float sum = lane == 0   ? sums.x                            \
                              : lane == 1 ? sums.y                            \
                              : lane == 2 ? sums.z                            \
                                          : sums.w;                           \
            if (column < columns) {                                           \
                const stored_t stored = NARROW(STORED)(value);                \
                POINTER(stored_t, result)[image * columns + column] = stored; \
                keep[column] = WIDEN(STORED)(stored);                         \
            }                                                                 \
        }                                                                     \
        barrier(CLK_LOCAL_MEM_FENCE);                                         \
    }

#define BIAS_OF(kind, name) WIDEN(kind)(POINTER(TYPE(kind), name)[column])

// `sizes` is the pixels, the channels and the hidden layer's width.
GROUP_OF(ITEMS)
kernel void excitation(BUFFER(input), BUFFER(first_weights), BUFFER(first_bias),
                       BUFFER(second_weights), BUFFER(second_bias), BUFFER(all_means),
                       BUFFER(all_hidden), BUFFER(gates), int4 sizes, float4 parameters) {
    local float4 partial[ITEMS];
    local float means[MOST_CHANNELS];
    local float hidden[MOST_HIDDEN];
    const index_t image = get_global_id(0) / ITEMS;
    const int pixels = sizes.x;
    const int channels = sizes.y;
    const int width = sizes.z;
    global const stored_t* own = POINTER(stored_t, input) + image * pixels * channels;

#if SQUEEZES
    FOR_COLUMNS(channels, column_sums(own, pixels, channels, first, true, means, false, partial),
                sum / pixels, all_means, means)
#else
    for (int i = get_local_id(0); i < channels; i += ITEMS) means[i] = WIDEN(STORED)(own[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    FOR_COLUMNS(width,
                column_sums(POINTER(stored_t, first_weights), channels, width, first,
                            HIDDEN_ALIGNED, means, true, partial),
                FIRST(sum + BIAS_OF(FIRST_BIAS, first_bias), parameters.lo), all_hidden, hidden)
    FOR_COLUMNS(channels,
                column_sums(POINTER(stored_t, second_weights), width, channels, first, true, hidden,
                            true, partial),
                SECOND(sum + BIAS_OF(SECOND_BIAS, second_bias), parameters.hi), gates, means)
}
