// The slices of gemm.cl in local memory, and their product. A slice is [k][row or column], as one
// of these:
//   floats or ints   by default
//   HALF_PRODUCTS    halves. A slice's products are added in half, and that sum in f32
//   DOT_PRODUCTS     words of four neighbouring k, as bytes. A still has its zero point
#ifndef TANDEM_GEMM_SLICES_H
#define TANDEM_GEMM_SLICES_H

#include "gemm_tiles.h"

// Padding keeps the transposing stores off one bank.
#define PITCH_M (TILE_M + 4)
#define PITCH_N (TILE_N + 4)

#if DOT_PRODUCTS

typedef uint slice_t;
typedef uint4 slice4_t;
#define SLICE_K (TILE_K / 4)

static inline int add_dot(uint a, uint b, int sum) {
#ifdef __NV_CL_C_VERSION
#define i8_dot "s32"
#define u8_dot "u32"
    asm("dp4a." JOIN(A_KIND, _dot) "." JOIN(B_KIND, _dot) " %0, %1, %2, %0;"
        : "+r"(sum)
        : "r"(a), "r"(b));
    return sum;
#else
#define i8_dot as_char4
#define u8_dot as_uchar4
    return sum + dot(JOIN(A_KIND, _dot)(a), JOIN(B_KIND, _dot)(b));
#endif
}

static inline int4 multiply_add(uint a, uint4 b, int4 sums) {
    return (int4)(add_dot(a, b.x, sums.x), add_dot(a, b.y, sums.y), add_dot(a, b.z, sums.z),
                  add_dot(a, b.w, sums.w));
}

static inline void store_along_k(local uint* slice, const int pitch, int k, int at, int4 quad) {
    slice[k / 4 * pitch + at] = as_uint(convert_uchar4(quad));
}

static inline void store_across(local uint* slice, const int pitch, int k, int at, int4 quad) {
    local uchar* bytes = (local uchar*)(slice + k / 4 * pitch + at) + k % 4;
    bytes[0] = quad.x;
    bytes[4] = quad.y;
    bytes[8] = quad.z;
    bytes[12] = quad.w;
}

#else

#define SLICE_K TILE_K
#if HALF_PRODUCTS
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half slice_t;
typedef half4 slice4_t;
#define AS_SLICE(quad) (half4)((half)(quad).x, (half)(quad).y, (half)(quad).z, (half)(quad).w)
#else
typedef acc_t slice_t;
typedef acc4_t slice4_t;
#define AS_SLICE(quad) (quad)
#endif

static inline slice4_t multiply_add(slice_t a, slice4_t b, slice4_t sums) {
#ifdef INTEGERS
    return a * b + sums;
#elif HALF_PRODUCTS && defined(__NV_CL_C_VERSION)
    union {
        half4 halves;
        uint words[2];
    } x = {(half4)(a)}, y = {b}, z = {sums};
    TANDEM_FOR (i, 2) {
        asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(z.words[i]) : "r"(x.words[i]), "r"(y.words[i]));
    }
    return z.halves;
#else
    return TANDEM_MAD((slice4_t)(a), b, sums);
#endif
}

static inline void store_along_k(local slice_t* slice, const int pitch, int k, int at,
                                 acc4_t quad) {
    local slice_t* column = slice + k * pitch + at;
    column[0] = quad.x;
    column[pitch] = quad.y;
    column[2 * pitch] = quad.z;
    column[3 * pitch] = quad.w;
}

static inline void store_across(local slice_t* slice, const int pitch, int k, int at, acc4_t quad) {
    *(local slice4_t*)(slice + k * pitch + at) = AS_SLICE(quad);
}

#endif

// With DOT_PRODUCTS, one more row of accumulators has the sums of B's columns.
#define ACC_ROWS (ITEM_M + DOT_PRODUCTS)

static inline void multiply_slice(private acc4_t (*acc)[ITEM_N / 4], local const slice_t* slice_a,
                                  local const slice_t* slice_b) {
#if HALF_PRODUCTS
    half4 sums[ITEM_M][ITEM_N / 4];
    TANDEM_FOR (i, ITEM_M) {
        TANDEM_FOR (j, ITEM_N / 4) sums[i][j] = (half4)((half)0.0f);
    }
#else
private
    acc4_t(*sums)[ITEM_N / 4] = acc;
#endif
    TANDEM_FOR (k, SLICE_K) {
        slice4_t columns[ITEM_N / 4];
        TANDEM_FOR (j, ITEM_N / 4) {
            columns[j] = *(local const slice4_t*)(slice_b + k * PITCH_N + j * ITEMS_N * 4);
#if DOT_PRODUCTS
            sums[ITEM_M][j] = multiply_add(0x01010101u, columns[j], sums[ITEM_M][j]);
#endif
        }
        TANDEM_FOR (block, ITEM_M / 4) {
            const int i = 4 * block;
            const slice4_t rows = *(local const slice4_t*)(slice_a + k * PITCH_M + i * ITEMS_M);
            TANDEM_FOR (j, ITEM_N / 4) {
                sums[i][j] = multiply_add(rows.x, columns[j], sums[i][j]);
                sums[i + 1][j] = multiply_add(rows.y, columns[j], sums[i + 1][j]);
                sums[i + 2][j] = multiply_add(rows.z, columns[j], sums[i + 2][j]);
                sums[i + 3][j] = multiply_add(rows.w, columns[j], sums[i + 3][j]);
            }
        }
    }
#if HALF_PRODUCTS
    TANDEM_FOR (i, ITEM_M) {
        TANDEM_FOR (j, ITEM_N / 4) {
            const half4 sum = sums[i][j];
            acc[i][j] += (float4)((float)sum.x, (float)sum.y, (float)sum.z, (float)sum.w);
        }
    }
#endif
}

#endif
