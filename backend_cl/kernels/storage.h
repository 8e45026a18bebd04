// Tensors whose elements are narrower than the arithmetic on them. A kind is a DType's name:
//   TYPE(kind)                                 the stored type
//   WIDEN(kind)(stored), NARROW(kind)(value)   one element, to and from float or int
//   LOAD4(kind), STORE4(kind)                  as load_quad and store_quad, widening and narrowing
//   LOAD8(kind)                                the same for eight floats
#ifndef TANDEM_STORAGE_H
#define TANDEM_STORAGE_H

#include "helpers.h"

#define TYPE(kind) JOIN(kind, _stored)
#define WIDEN(kind) JOIN(from_, kind)
#define NARROW(kind) JOIN(to_, kind)
#define LOAD4(kind) JOIN(load_quad_, kind)
#define STORE4(kind) JOIN(store_quad_, kind)
#define LOAD8(kind) JOIN(load_eight_, kind)

// The kind of a kernel's main tensors.
#ifndef STORED
#define STORED f32
#endif
#define stored_t TYPE(STORED)

typedef float f32_stored;
#define from_f32(x) (x)
#define to_f32(x) (x)
#define load_quad_f32 load_quad
#define store_quad_f32 store_quad

#define from_i8(x) (x)
#define from_u8(x) (x)
#define from_i32(x) (x)
#define to_i32(x) (x)

// These saturate, and make 0 of a NaN, as one of NVIDIA's instructions does.
#ifdef __NV_CL_C_VERSION
#define DEFINE_BYTE(kind, type, ptx_type)                              \
    static inline type to_##kind(float x) {                            \
        int word;                                                      \
        asm("cvt.rzi." ptx_type ".f32 %0, %1;" : "=r"(word) : "f"(x)); \
        return word;                                                   \
    }
DEFINE_BYTE(i8, char, "s8")
DEFINE_BYTE(u8, uchar, "u8")
#else
static inline char to_i8(float x) { return convert_char_sat(isnan(x) ? 0.0f : x); }
static inline uchar to_u8(float x) { return convert_uchar_sat(isnan(x) ? 0.0f : x); }
#endif

#define DEFINE_QUADS(kind, type, loaded, stored)                                                   \
    typedef type kind##_stored;                                                                    \
    static inline loaded load_quad_##kind(global const type* from, index_t count,                  \
                                          const bool aligned) {                                    \
        type##4 quad = (type##4)(0);                                                               \
        if (aligned) {                                                                             \
            if (count > 0) quad = *(global const type##4 *)from;                                   \
        } else {                                                                                   \
            if (count > 0) quad.x = from[0];                                                       \
            if (count > 1) quad.y = from[1];                                                       \
            if (count > 2) quad.z = from[2];                                                       \
            if (count > 3) quad.w = from[3];                                                       \
        }                                                                                          \
        return (loaded)(from_##kind(quad.x), from_##kind(quad.y), from_##kind(quad.z),             \
                        from_##kind(quad.w));                                                      \
    }                                                                                              \
    static inline void store_quad_##kind(global type* to, stored value, index_t count,             \
                                         const bool aligned) {                                     \
        const type##4 quad = (type##4)(to_##kind(value.x), to_##kind(value.y), to_##kind(value.z), \
                                       to_##kind(value.w));                                        \
        if (aligned) {                                                                             \
            if (count > 0) *(global type##4 *)to = quad;                                           \
        } else {                                                                                   \
            if (count > 0) to[0] = quad.x;                                                         \
            if (count > 1) to[1] = quad.y;                                                         \
            if (count > 2) to[2] = quad.z;                                                         \
            if (count > 3) to[3] = quad.w;                                                         \
        }                                                                                          \
    }

DEFINE_QUADS(f16, ushort, float4, float4)
DEFINE_QUADS(bf16, ushort, float4, float4)
DEFINE_QUADS(i8, char, int4, float4)
DEFINE_QUADS(u8, uchar, int4, float4)
DEFINE_QUADS(i32, int, int4, int4)

#define DEFINE_EIGHTS(kind, type)                                                  \
    static inline float8 load_eight_##kind(global const type* from, index_t count, \
                                           const bool aligned) {                   \
        if (!aligned) {                                                            \
            return (float8)(LOAD4(kind)(from, count, false),                       \
                            LOAD4(kind)(from + 4, count - 4, false));              \
        }                                                                          \
        type##8 v = (type##8)(0);                                                  \
        if (count > 0) v = *(global const type##8 *)from;                          \
        return (float8)(from_##kind(v.s0), from_##kind(v.s1), from_##kind(v.s2),   \
                        from_##kind(v.s3), from_##kind(v.s4), from_##kind(v.s5),   \
                        from_##kind(v.s6), from_##kind(v.s7));                     \
    }

DEFINE_EIGHTS(f32, float)
DEFINE_EIGHTS(f16, ushort)
DEFINE_EIGHTS(bf16, ushort)

static inline float add_products8(float sum, float8 a, float8 b) {
    sum = TANDEM_MAD(a.s3, b.s3,
                     TANDEM_MAD(a.s2, b.s2, TANDEM_MAD(a.s1, b.s1, TANDEM_MAD(a.s0, b.s0, sum))));
    return TANDEM_MAD(a.s7, b.s7,
                      TANDEM_MAD(a.s6, b.s6, TANDEM_MAD(a.s5, b.s5, TANDEM_MAD(a.s4, b.s4, sum))));
}

#endif
