// Intel's DPAS and AMD's WMMA, behind one form. A sub-group multiplies a step of 32 bytes along K:
//
//                    shared rows
//                  +-------------+      Each lane has one whole row of its own, and ends with its
//     own row 0    | acc, lane 0 |      products by 8 of the shared rows. So a lane's accumulators
//     own row 1    | acc, lane 1 |      are neighbours in a row of the result, as an epilogue and a
//       ...        |     ...     |      softmax want them. With WMMA two lanes, 16 apart, have the
//                  +-------------+      same own row, and each has half of 16 shared rows.
//
// In the vendors' terms, the shared rows are A and the own rows are the columns of B.
//
// The host defines LANES as 8 or 16 for DPAS, and as 32 for WMMA.
#ifndef TANDEM_FRAGMENTS_H
#define TANDEM_FRAGMENTS_H

#include "storage.h"

#define HALVES (LANES == 32 ? 2 : 1)
#define OWN_ROWS (LANES / HALVES)
#define SHARED_ROWS (8 * HALVES)

#define LANE ((int)get_local_id(0) % LANES)
#define HALF (LANE / OWN_ROWS)

// The first of the shared rows that a lane's q-th four accumulators are for.
#define ROW_OF_QUAD(q) (((q) * HALVES + HALF) * 4)

// In local memory, rows are cut into chunks of 16 bytes. These give the place of a chunk, and the
// chunks that a tile takes. Neighbouring lanes read neighbouring chunks.
#define OWN_AT(row, chunk, rows) ((chunk) * ((rows) + 1) + (row))
#define TILE_CHUNKS(rows, chunks) ((chunks) * ((rows) + 1))

static inline uint8 load_own(local const uint4* tile, int row, int step, const int rows) {
    return (uint8)(tile[OWN_AT(row, 2 * step, rows)], tile[OWN_AT(row, 2 * step + 1, rows)]);
}

#if LANES == 32

#define FOR_SUB_GROUPS
#define SHARED_AT OWN_AT
typedef uint8 shared_t;

// Accumulator e of half h is for the instruction's row 2 e + h, which is given that of ROW_OF_QUAD.
static inline shared_t load_shared(local const uint4* tile, int first, int step, const int rows) {
    const int i = LANE % 16;
    return load_own(tile, first + (i & 8) + (i & 1) * 4 + (i & 7) / 2, step, rows);
}

// What the lane with the same own row has.
#define OTHER_HALF(word) ((uint)__builtin_amdgcn_ds_swizzle(word, 0x401f))

#define MULTIPLY_f16(shared, own, acc) \
    __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(as_half16(shared), as_half16(own), acc)
#define MULTIPLY_bf16(shared, own, acc) \
    __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(as_short16(shared), as_short16(own), acc)

#define i8_signed true
#define u8_signed false
#define MULTIPLY_HALF(shared_kind, shared, own_kind, own, acc)                              \
    __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(JOIN(shared_kind, _signed), as_int4(shared), \
                                               JOIN(own_kind, _signed), as_int4(own), acc, false)
#define MULTIPLY_BYTES(shared_kind, shared, own_kind, own, acc) \
    MULTIPLY_HALF(shared_kind, (shared).hi, own_kind, (own).hi, \
                  MULTIPLY_HALF(shared_kind, (shared).lo, own_kind, (own).lo, acc))

#else

#define FOR_SUB_GROUPS __attribute__((intel_reqd_sub_group_size(LANES)))
#define OTHER_HALF(word) (word)

// A lane has its share of each of the 8 rows, which is what a block read gives it.
#define SHARED_AT(row, chunk, rows) (((chunk) / 2 * (rows) + (row)) * 2 + (chunk) % 2)
#if LANES == 8
typedef uint8 shared_t;
#define READ_BLOCK(from) intel_sub_group_block_read8((local const uint*)(from))
#define i8_shared as_int8
#define u8_shared as_uint8
#else
typedef ushort8 shared_t;
#define READ_BLOCK(from) intel_sub_group_block_read_us8((local const ushort*)(from))
#define i8_shared as_short8
#define u8_shared as_ushort8
#endif
#define i8_own as_int8
#define u8_own as_uint8

static inline shared_t load_shared(local const uint4* tile, int first, int step, const int rows) {
    return READ_BLOCK(tile + SHARED_AT(first, 2 * step, rows));
}

#define MULTIPLY_f16(shared, own, acc) \
    intel_sub_group_f16_f16_matrix_mad_k16(i8_shared(shared), as_int8(own), acc)
#define MULTIPLY_bf16(shared, own, acc) \
    intel_sub_group_bf16_bf16_matrix_mad_k16(i8_shared(shared), as_int8(own), acc)

#define DPAS_OF(a, b) intel_sub_group_##a##_##b##_matrix_mad_k32
#define MULTIPLY_BYTES(shared_kind, shared, own_kind, own, acc)                                   \
    DPAS_OF(shared_kind, own_kind)(JOIN(shared_kind, _shared)(shared), JOIN(own_kind, _own)(own), \
                                   acc)

#endif

#define MULTIPLY_FLOATS(kind, shared, own, acc) JOIN(MULTIPLY_, kind)(shared, own, acc)

#endif
