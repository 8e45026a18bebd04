// A pointwise convolution, the activation BETWEEN, and a depthwise convolution of SIDE x SIDE with
// a STRIDE. A work-group makes QUADS quads of channels of a square of the tensor in the middle, in
// local memory, and then the tile of outputs whose windows lie within that.
// Both weights have their outputs last, and all channels come in whole quads.
#include "epilogue.h"
#include "sliding.h"

#define TILE ((SQUARE - SIDE) / STRIDE + 1)
#define TAPS (SIDE * SIDE)
#define PIXELS 8  // That a work-item makes at once in the middle.
#define TEAMS (ITEMS / QUADS)

kernel GROUP_OF(ITEMS)
void conv_pair(BUFFER(input), BUFFER(widening), BUFFER(widening_bias), BUFFER(filters),
               BUFFER(output), int k_total, int tiles_down, float2 between, SLIDING(conv),
               EPILOGUE_PARAMETERS) {
    local float4 middle[SQUARE * SQUARE * QUADS];
    const Sliding s = SLIDING_OF(conv);
    const int channels = s.input_channels;
    const uindex_t slices = conv_x.s7;
    const uindex_t tiles_across = conv_y.s7;
    const uindex_t group = get_global_id(0) / ITEMS;
    const uindex_t tile = divide_index(group, slices, s.by_channels);
    const uindex_t line = divide_index(tile, tiles_across, s.by_columns);
    const uindex_t image = line / tiles_down;
    const int first_y = (line - image * tiles_down) * TILE;
    const int first_x = (tile - line * tiles_across) * TILE;
    const int quad = get_local_id(0) % QUADS;
    const int team = get_local_id(0) / QUADS;
    const int own_channel = ((group - tile * slices) * QUADS + quad) * 4;
    const int channel = min(own_channel, channels - 4);

    global const float* pixels = POINTER(float, input) + image * s.y.input * s.x.input * k_total;
    for (int first = team; first < SQUARE * SQUARE; first += TEAMS * PIXELS) {
        index_t places[PIXELS];
        bool is_inside[PIXELS];
        float4 acc[PIXELS];
        TANDEM_FOR (p, PIXELS) {
            const int y = first_y * STRIDE - s.y.pad_start + (first + p * TEAMS) / SQUARE;
            const int x = first_x * STRIDE - s.x.pad_start + (first + p * TEAMS) % SQUARE;
            is_inside[p] = inside(s.y, y) && inside(s.x, x);
            places[p] = is_inside[p] ? ((index_t)y * s.x.input + x) * k_total : 0;
            acc[p] = 0.0f;
        }
        global const float* weight = POINTER(float, widening) + channel;
        for (int k = 0; k < k_total; k += 4, weight += 4 * channels) {
            float4 w[4];
            TANDEM_FOR (i, 4) w[i] = load_quad(weight + i * channels, 4, true);
            TANDEM_FOR (p, PIXELS) {
                TANDEM_LANES(float, x, load_quad(pixels + places[p] + k, 4, true));
                TANDEM_FOR (i, 4) acc[p] = TANDEM_MAD((float4)(x[i]), w[i], acc[p]);
            }
        }
        const float4 shift = load_quad(POINTER(float, widening_bias) + channel, 4, true);
        TANDEM_FOR (p, PIXELS) {
            float4 value_ = acc[p] + shift;
            UNARY_STEP(BETWEEN, between)
            middle[(first + p * TEAMS) * QUADS + quad] = is_inside[p] ? value_ : (float4)(0.0f);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float4 taps[TAPS];
    TANDEM_FOR (tap, TAPS) {
        taps[tap] = load_quad(POINTER(float, filters) + tap * channels + channel, 4, true);
    }
    const float4 shift = BIAS_AT(channel, 4);
    for (int pixel = team; pixel < TILE * TILE; pixel += TEAMS) {
        const int y = pixel / TILE;
        const int x = pixel % TILE;
        local const float4* window = middle + (y * SQUARE + x) * STRIDE * QUADS + quad;
        float4 sum = 0.0f;
        TANDEM_FOR (tap, TAPS) {
            sum = TANDEM_MAD(window[(tap / SIDE * SQUARE + tap % SIDE) * QUADS], taps[tap], sum);
        }
        const bool exists =
            first_y + y < s.y.output && first_x + x < s.x.output && own_channel < channels;
        const int count = exists ? 4 : 0;
        const index_t at =
            ((image * s.y.output + first_y + y) * s.x.output + first_x + x) * channels + channel;
        ACTIVATE_AND_STORE(POINTER(output_t, output), sum + shift + RESIDUAL_AT(at, count), at,
                           channel, count);
    }
}
