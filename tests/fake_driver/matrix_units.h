// DPAS and WMMA in plain OpenCL C, from the layouts in
// cl_intel_subgroup_matrix_multiply_accumulate, cl_intel_subgroup_local_block_io and AMD's guide to
// WMMA on RDNA 3. The test driver puts this before each program. It needs sub-groups of a required
// size, which Intel's CPU runtime has.
#if defined(LANES) && (defined(TILE_M) || defined(HEAD_STEPS))
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define EMULATED_LANE ((int)get_sub_group_local_id())

// Unrolled, these functions take the driver minutes to compile.
#define EMULATED_LOOP _Pragma("unroll 1")

// A row of a matrix is up to 32 bytes, as 8 words. These give its element k.
static inline uint emulated_field(uint8 row, int k, int bits) {
    uint words[8];
    vstore8(row, 0, words);
    return words[k * bits / 32] >> (k * bits % 32) & ((1u << bits) - 1);
}

enum { emulated_f16, emulated_bf16, emulated_i8, emulated_u8 };

static inline float emulated_element(uint8 row, int k, int kind) {
    return kind == emulated_f16    ? (float)as_half((ushort)emulated_field(row, k, 16))
           : kind == emulated_bf16 ? as_float(emulated_field(row, k, 16) << 16)
           : kind == emulated_i8   ? (float)(char)emulated_field(row, k, 8)
                                   : (float)emulated_field(row, k, 8);
}

// The sums of up to 32 products of bytes are exact in a float.
static inline float emulated_dot(uint8 a, int a_kind, uint8 b, int b_kind, int length) {
    float sum = 0.0f;
    EMULATED_LOOP
    for (int k = 0; k < length; ++k) {
        sum += emulated_element(a, k, a_kind) * emulated_element(b, k, b_kind);
    }
    return sum;
}

#if LANES == 32

// Lanes i and 16 + i both have row i of A, and column i of B. Result e of a lane is for row
// 2 e + lane / 16, and for its own column. Both copies of each are used, in turn.
static inline float8 emulated_wmma(uint8 a, int a_kind, uint8 b, int b_kind, int length) {
    const uint4 halves[2] = {a.lo, a.hi};
    float sums[8];
    EMULATED_LOOP
    for (int e = 0; e < 8; ++e) {
        const uint from = 2 * e + EMULATED_LANE / 16 + (e % 2) * 16;
        const uint8 row = (uint8)(intel_sub_group_shuffle(halves[0], from),
                                  intel_sub_group_shuffle(halves[1], from));
        const uint8 column = (uint8)(intel_sub_group_shuffle_xor(b.lo, e % 2 * 16u),
                                     intel_sub_group_shuffle_xor(b.hi, e % 2 * 16u));
        sums[e] = emulated_dot(row, a_kind, column, b_kind, length);
    }
    return vload8(0, sums);
}

#define EMULATED_FLOATS(kind, a, b, c) \
    ((c) + emulated_wmma(as_uint8(a), kind, as_uint8(b), kind, 16))
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c) EMULATED_FLOATS(emulated_f16, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c) EMULATED_FLOATS(emulated_bf16, a, b, c)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(a_signed, a, b_signed, b, c, clamps)     \
    ((c) +                                                                                  \
     convert_int8(emulated_wmma(as_uint4(a).xyzwxyzw, a_signed ? emulated_i8 : emulated_u8, \
                                as_uint4(b).xyzwxyzw, b_signed ? emulated_i8 : emulated_u8, 16)))

// The pattern has three masks of 5 bits for a lane's number: AND, OR and XOR.
#define __builtin_amdgcn_ds_swizzle(word, pattern) \
    intel_sub_group_shuffle(                       \
        (uint)(word),                              \
        ((EMULATED_LANE & (pattern) & 31) | ((pattern) >> 5 & 31)) ^ ((pattern) >> 10 & 31))

// Intel's runtime cannot link its own form of this for 32 lanes.
#define convert_char_sat(x) (char)clamp((float)(x), -128.0f, 127.0f)

// AMD's compiler makes waves of 32 unasked.
#define reqd_work_group_size(x, y, z) reqd_work_group_size(x, y, z), intel_reqd_sub_group_size(32)

#else

// Component r of each lane's A is its part of row r, in the order of the lanes. Its B is a column.
static inline float8 emulated_dpas(uint8 a, int a_kind, uint8 b, int b_kind, int length) {
    uint parts[8];
    vstore8(a, 0, parts);
    float sums[8];
    EMULATED_LOOP
    for (int r = 0; r < 8; ++r) {
        uint row[8];
        for (uint w = 0; w < 8; ++w) {
            row[w] = LANES == 8 ? intel_sub_group_shuffle(parts[r], w)
                                : intel_sub_group_shuffle(parts[r], 2 * w) |
                                      intel_sub_group_shuffle(parts[r], 2 * w + 1) << 16;
        }
        sums[r] = emulated_dot(vload8(0, row), a_kind, b, b_kind, length);
    }
    return vload8(0, sums);
}

#if LANES == 8
#define EMULATED_PARTS(a) as_uint8(a)
#else
#define EMULATED_PARTS(a) convert_uint8(as_ushort8(a))
#endif
#define EMULATED_DPAS(a_kind, b_kind, a, b, length) \
    emulated_dpas(EMULATED_PARTS(a), emulated_##a_kind, as_uint8(b), emulated_##b_kind, length)
#define EMULATED_BYTES(a_kind, b_kind, a, b, c) \
    ((c) + convert_int8(EMULATED_DPAS(a_kind, b_kind, a, b, 32)))

#define intel_sub_group_f16_f16_matrix_mad_k16(a, b, c) ((c) + EMULATED_DPAS(f16, f16, a, b, 16))
#define intel_sub_group_bf16_bf16_matrix_mad_k16(a, b, c) \
    ((c) + EMULATED_DPAS(bf16, bf16, a, b, 16))
#define intel_sub_group_i8_i8_matrix_mad_k32(a, b, c) EMULATED_BYTES(i8, i8, a, b, c)
#define intel_sub_group_i8_u8_matrix_mad_k32(a, b, c) EMULATED_BYTES(i8, u8, a, b, c)
#define intel_sub_group_u8_i8_matrix_mad_k32(a, b, c) EMULATED_BYTES(u8, i8, a, b, c)
#define intel_sub_group_u8_u8_matrix_mad_k32(a, b, c) EMULATED_BYTES(u8, u8, a, b, c)

// Component i of a block read is element i of the sub-group's size, plus the lane.
#define EMULATED_AT(from, i) (from)[(i) * LANES + EMULATED_LANE]
#define EMULATED_BLOCK(type, from)                                                                 \
    (type)(EMULATED_AT(from, 0), EMULATED_AT(from, 1), EMULATED_AT(from, 2), EMULATED_AT(from, 3), \
           EMULATED_AT(from, 4), EMULATED_AT(from, 5), EMULATED_AT(from, 6), EMULATED_AT(from, 7))
#define intel_sub_group_block_read8(from) EMULATED_BLOCK(uint8, from)
#define intel_sub_group_block_read_us8(from) EMULATED_BLOCK(ushort8, from)

#endif
#endif
