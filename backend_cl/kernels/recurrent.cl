// The time loop of a Recurrent. A tile is UNITS hidden units of one sequence in one direction, and
// SPLITS work-items share each unit's products. A tick is one phase of one step. If a work-group
// has all the units it runs many ticks, and otherwise each tick is a launch.
//
// With TICKETS, which needs PTX, work-groups take the tiles of many ticks in order from a counter.
// Each waits only for tiles that others have taken, so none needs another to be resident.
#include "formulas.h"
#if TICKETS
#include "nvidia_ptx.h"
#endif

#define OWN_TERMS ((HIDDEN + SPLITS - 1) / SPLITS)
#define HOLDS_WEIGHTS (TICKETS && OWN_TERMS * GATES <= 64)
#define IS_DUE(gate) (PHASES == 1 || ((gate) == 2) == phase)
#define GROUP (UNITS * SPLITS)
#define SLICES ((HIDDEN + UNITS - 1) / UNITS)

// `form` has each activation's alpha and beta, and then the bounds of the clip.
#define GATE(x) GATE_FORMULA(formula_clip(x, form.s67), form.s01)
#define CANDIDATE(x) CANDIDATE_FORMULA(formula_clip(x, form.s67), form.s23)

// As DynamicQuantizeLinear and DequantizeLinear would leave it.
static inline void round_to_bytes(local float* h, local float* scratch) {
    const int item = get_local_id(0);
    const int scanners = min(GROUP, 16);
    float2 range = 0.0f;
    for (int k = item; item < scanners && k < HIDDEN; k += scanners) {
        range = (float2)(fmin(range.x, h[k]), fmax(range.y, h[k]));
    }
    if (item < scanners) vstore2(range, item, scratch);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < scanners; ++i) {
        range = (float2)(fmin(range.x, scratch[2 * i]), fmax(range.y, scratch[2 * i + 1]));
    }
    const float scale = range.y == range.x ? 1.0f : (range.y - range.x) / 255.0f;
    const float zero = rint(-range.x / scale);
    for (int k = item; k < HIDDEN; k += GROUP) {
        h[k] = formula_clip(rint(h[k] / scale), (float2)(-zero, 255.0f - zero)) * scale;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// `weights` is [direction][k][gate][unit]. `work` has four planes: two copies of h that take turns,
// and a plain GRU's reset h and update gate. `sizes` is the steps, the batch and the directions,
// and whether the first runs backwards.
GROUP_OF(GROUP)
kernel void recurrent(BUFFER(projected), BUFFER(weights), BUFFER(initial), BUFFER(lengths),
                      BUFFER(vectors), BUFFER(output), BUFFER(work), long4 sizes, long2 ticks,
                      float8 form, global uint* counters) {
    local float operand[HIDDEN];
    local float partial[GATES * GROUP];
    const index_t steps = sizes.x;
    const index_t batch = sizes.y;
    const index_t directions = sizes.z;
    const index_t plane = directions * batch * HIDDEN;
    const int item = get_local_id(0);

#if TICKETS
    local uint ticket;
    const uint tiles = directions * batch * SLICES;
    const uint all_tiles = tiles * (uint)(ticks.y - ticks.x);
    for (;;) {
        if (item == 0) ticket = take_ticket(counters, all_tiles + get_num_groups(0));
        barrier(CLK_LOCAL_MEM_FENCE);
        if (ticket >= all_tiles) break;
        const uint tile = ticket % tiles;
        const index_t tick = (index_t)ticks.x + ticket / tiles;
#else
    for (index_t tick = ticks.x; tick < (index_t)ticks.y; ++tick) {
        const uint tile = get_group_id(0);
#endif
        const index_t sequence = tile / SLICES;
        const index_t direction = sequence / batch;
        const index_t row = sequence % batch;
        const int unit = tile % SLICES * UNITS + item % UNITS;
        const long length = POINTER(long, lengths)[row];
        global const float* column =
            POINTER(float, weights) + direction * (GATES * HIDDEN * HIDDEN) + min(unit, HIDDEN - 1);
        global const float* first = POINTER(float, initial) + sequence * HIDDEN;
        global float* state = POINTER(float, work) + sequence * HIDDEN;
        global float* result = POINTER(float, output) + sequence * HIDDEN + unit;
        const index_t step = tick / PHASES;
        const int phase = tick % PHASES;
        const index_t time = sizes.w || direction == 1 ? steps - 1 - step : step;
        const bool finishes = item < UNITS && unit < HIDDEN;
        global const float* h = step == 0 ? first : state + step % 2 * plane;
        global const float* source = phase == 1 ? state + 2 * plane : h;
        global const float* given =
            POINTER(float, projected) +
            ((time * batch + row) * directions + direction) * (GATES * HIDDEN) + unit;

        // These loads are under way while the products are made.
        float x[GATES];
        TANDEM_FOR (gate, GATES) {
            x[gate] = finishes ? given[gate * HIDDEN] : 0.0f;
        }
#if HOLDS_WEIGHTS
        float held[OWN_TERMS][GATES];
        TANDEM_FOR (i, OWN_TERMS) {
            const int k = min(item / UNITS + i * SPLITS, HIDDEN - 1);
            TANDEM_FOR (gate, GATES) {
                held[i][gate] = IS_DUE(gate) ? column[(k * GATES + gate) * HIDDEN] : 0.0f;
            }
        }
#endif
#if TICKETS
        if (item == 0) await_arrivals(counters + 1, ticket - tile);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
        const float old = finishes ? h[unit] : 0.0f;
#if STATES == 2
        float c = !finishes ? 0.0f : step == 0 ? first[plane + unit] : result[(steps + 1) * plane];
#endif
        for (int k = item; k < HIDDEN; k += GROUP) {
            operand[k] = source[k];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#if ROUNDS
        round_to_bytes(operand, partial);
#endif

        float sums[GATES];
        TANDEM_FOR (gate, GATES) {
            sums[gate] = 0.0f;
        }
#if HOLDS_WEIGHTS
#define WEIGHT(gate) held[i][gate]
        UNROLL
#else
#define WEIGHT(gate) column[(k * GATES + (gate)) * HIDDEN]
        UNROLL_BY(8)
#endif
        for (int i = 0; i < OWN_TERMS; ++i) {
            const int k = item / UNITS + i * SPLITS;
            TANDEM_FOR (gate, GATES) {
                if (IS_DUE(gate) && (HIDDEN % SPLITS == 0 || k < HIDDEN)) {
                    sums[gate] = TANDEM_MAD(operand[k], WEIGHT(gate), sums[gate]);
                }
            }
        }
        TANDEM_FOR (gate, GATES) {
            partial[gate * GROUP + item] = sums[gate];
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        if (finishes) {
            for (int split = 1; split < SPLITS; ++split) {
                TANDEM_FOR (gate, GATES) {
                    sums[gate] += partial[gate * GROUP + split * UNITS + item];
                }
            }
#define SUM(gate) (x[gate] + sums[gate])
#define OWN(row) POINTER(float, vectors)[(3 * direction + (row)) * HIDDEN + unit]
#if GATES == 4
#define OPENING(gate) GATE(PEEPHOLES ? SUM(gate) + OWN(gate) * c : SUM(gate))
            const float input = OPENING(0);
            const float forget = COUPLED ? 1.0f - input : OPENING(2);
            if (time < length) c = forget * c + input * CANDIDATE(SUM(3));
            result[(steps + 1) * plane] = c;
            const float next = OPENING(1) * OUTPUT_FORMULA(c, form.s45);
#elif GATES == 3
            if (PHASES == 2 && phase == 0) {
                state[2 * plane + unit] = GATE(SUM(1)) * old;
                state[3 * plane + unit] = GATE(SUM(0));
            }
            const float carried = (sums[2] + OWN(2)) * (PHASES == 2 ? 1.0f : GATE(SUM(1)));
            const float update = PHASES == 2 ? state[3 * plane + unit] : GATE(SUM(0));
            const float next = (1.0f - update) * CANDIDATE(carried + x[2]) + update * old;
#else
        const float next = GATE(SUM(0));
#endif
            if (phase == PHASES - 1) {
                state[(1 - step % 2) * plane + unit] = time < length ? next : old;
                result[time * plane] = time < length ? next : 0.0f;
                if (step == steps - 1) result[steps * plane] = time < length ? next : old;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#if TICKETS
        if (item == 0) arrives_last(counters + 1, all_tiles);
#endif
    }
}
