// Fused steps that a kernel runs on its first input as it loads that, or on its result as it stores
// it. Its parameters start with HOOK_PARAMETERS, and its body with FIND_HOOKS().
//
// For each hook that there is, the host writes these before the kernel's source:
//   LOAD_LANES, LOADED       the elements in a packet, 4 or 1, and their kind
//   HookInput, load_hook     a packet, and the function that makes the one at an index
//   STORE_LANES, FINISHED    the same for the kernel's result
//   HookResults              a packet of each result of the steps after it
//   finish_hook, store_hook  the functions that make those, and store them
#ifndef TANDEM_HOOKS_H
#define TANDEM_HOOKS_H

#include "storage.h"

#ifndef HOOK_PARAMETERS
#define HOOK_PARAMETERS
#define HOOKS {1}
typedef struct {
    int nothing;
} Hooks;
#endif
#define FIND_HOOKS() const Hooks hooks = HOOKS

// As LOAD4, and for one element. What is past the end is worked out at index 0 instead, so that no
// load waits for a branch.
#ifdef LOAD_LANES
static inline float4 hooked_quad(private const Hooks* hooks, index_t at, index_t count) {
    float values[4];
    TANDEM_FOR (part, 4 / LOAD_LANES) {
        const HookInput x = load_hook(hooks, part < count ? at + part : 0, part < count);
        TANDEM_FOR (l, LOAD_LANES) values[part + l] = part < count ? WIDEN(LOADED)(x.lanes[l]) : 0;
    }
    return (float4)(values[0], values[1], values[2], values[3]);
}

#define LOADED_BITS(l) as_uint(WIDEN(LOADED)(x.lanes[l % LOAD_LANES]))

static inline float hooked_element(private const Hooks* hooks, index_t at) {
    const HookInput x = load_hook(hooks, at - at % LOAD_LANES, true);
    const uint2 pair = at % LOAD_LANES < 2 ? (uint2)(LOADED_BITS(0), LOADED_BITS(1))
                                           : (uint2)(LOADED_BITS(2), LOADED_BITS(3));
    return as_float(at % 2 == 0 ? pair.x : pair.y);
}

#define LOAD_INPUT(hooks, kind, input, at, count, aligned) hooked_quad(hooks, at, count)
#define INPUT_ELEMENT(hooks, kind, input, at) hooked_element(hooks, at)
#else
#define LOAD_INPUT(hooks, kind, input, at, count, aligned) \
    LOAD4(kind)((input) + (at), count, aligned)
#define INPUT_ELEMENT(hooks, kind, input, at) WIDEN(kind)((input)[at])
#endif

// As STORE4, in two halves. A kernel may finish several quads before it stores any, so that their
// operands are loaded together.
#ifdef STORE_LANES
typedef struct {
    HookResults parts[4 / STORE_LANES];
} FinishedQuad;

static inline FinishedQuad finish_hooked(private const Hooks* hooks, index_t at, float4 value,
                                         index_t count) {
    TANDEM_LANES(float, lanes, value);
    TYPE(FINISHED) given[4];
    TANDEM_FOR (l, 4) given[l] = NARROW(FINISHED)(lanes[l]);
    FinishedQuad quad;
    TANDEM_FOR (part, 4 / STORE_LANES) {
        quad.parts[part] = finish_hook(hooks, part < count ? at + part : 0, given + part);
    }
    return quad;
}

static inline void store_hooked(private const Hooks* hooks, index_t at, FinishedQuad quad,
                                index_t count) {
    TANDEM_FOR (part, 4 / STORE_LANES) {
        if (part < count) store_hook(hooks, at + part, quad.parts[part]);
    }
}

#define FINISH_QUAD(at, value, count) finish_hooked(&hooks, at, value, count)
#define STORE_FINISHED(kind, output, at, quad, count, aligned) store_hooked(&hooks, at, quad, count)
#else
typedef float4 FinishedQuad;
#define FINISH_QUAD(at, value, count) (value)
#define STORE_FINISHED(kind, output, at, quad, count, aligned) \
    STORE4(kind)((output) + (at), quad, count, aligned)
#endif

#define STORE_OUTPUT(kind, output, at, value, count, aligned) \
    STORE_FINISHED(kind, output, at, FINISH_QUAD(at, value, count), count, aligned)

// X(type, pointer) for each operand that the store hook reads at the result's own index.
#ifndef FOR_WHOLE_OPERANDS
#define FOR_WHOLE_OPERANDS(X)
#endif

#endif
