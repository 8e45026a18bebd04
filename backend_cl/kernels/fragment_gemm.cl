// A GEMM of 16-bit floats or of bytes on DPAS or WMMA. B is [n][k].
//
// Slices of A and B along K are double-buffered in local memory, as in gemm.cl. The rows of A are
// the own rows of fragments.h, and those of B are the shared ones. A work-item has ITEM_M rows, and
// ITEM_N accumulators in each.
//
// The host defines these, and what gemm_tiles.h and fragments.h need:
//   ELEMENT_BYTES
//   A_PIECE, B_PIECE   how many bytes along K are contiguous and aligned, up to 16
#include "fragments.h"
#include "gemm_tiles.h"

#define CHUNK (16 / ELEMENT_BYTES)
#define CHUNKS_K (TILE_K / CHUNK)
#define PASS (ITEMS / CHUNKS_K)  // The rows that a work-group loads at a time.
#define GROUPS_N (TILE_N / (ITEM_N * HALVES))

// Puts a piece of a chunk in its place, or else the padding.
static inline void load_piece(private uint* words, const int piece, const int bytes,
                              global const void* from, bool there, uint padding) {
    if (bytes == 16) {
        const uint4 whole = there ? *(global const uint4*)from : (uint4)(padding);
        words[0] = whole.x;
        words[1] = whole.y;
        words[2] = whole.z;
        words[3] = whole.w;
    } else if (bytes == 8) {
        const uint2 pair = there ? *(global const uint2*)from : (uint2)(padding);
        words[2 * piece] = pair.x;
        words[2 * piece + 1] = pair.y;
    } else {
        const uint part = !there       ? padding >> (32 - 8 * bytes)
                          : bytes == 4 ? *(global const uint*)from
                          : bytes == 2 ? *(global const ushort*)from
                                       : *(global const uchar*)from;
        words[piece * bytes / 4] |= part << (piece * bytes % 4 * 8);
    }
}

static inline uint4 load_a(global const TYPE(A_KIND) * a, AShape shape, ARow row, Tap first,
                           int remaining, uint padding) {
    uint words[4] = {0, 0, 0, 0};
    TANDEM_FOR (piece, 16 / A_PIECE) {
        const int k = piece * A_PIECE / ELEMENT_BYTES;
        const Tap tap = piece == 0 ? first : leap(shape, first, k);
        load_piece(words, piece, A_PIECE, a + locate(shape, row, tap),
                   present(shape, row, tap) & (k < remaining), padding);
    }
    return (uint4)(words[0], words[1], words[2], words[3]);
}

static inline uint4 load_b(global const TYPE(B_KIND) * b, int remaining) {
    uint words[4] = {0, 0, 0, 0};
    TANDEM_FOR (piece, 16 / B_PIECE) {
        const int k = piece * B_PIECE / ELEMENT_BYTES;
        load_piece(words, piece, B_PIECE, b + k, k < remaining, 0);
    }
    return (uint4)(words[0], words[1], words[2], words[3]);
}

#ifdef INTEGERS
typedef int8 acc8_t;
#define MULTIPLY(shared, own, acc) MULTIPLY_BYTES(B_KIND, shared, A_KIND, own, acc)

#define i8_bytes as_char4
#define u8_bytes as_uchar4

static inline int total_of(uint4 chunk) {
#define BYTES_OF(word) convert_int4(JOIN(B_KIND, _bytes)(word))
    const int4 sums = BYTES_OF(chunk.x) + BYTES_OF(chunk.y) + BYTES_OF(chunk.z) + BYTES_OF(chunk.w);
    return sums.x + sums.y + sums.z + sums.w;
}
#else
typedef float8 acc8_t;
#define MULTIPLY(shared, own, acc) MULTIPLY_FLOATS(A_KIND, shared, own, acc)
#endif

FOR_SUB_GROUPS GROUP_OF(ITEMS)
kernel void fragment_gemm(HOOK_PARAMETERS GEMM_PARAMETERS, BUFFER(zero), EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    local uint4 slices_a[2][TILE_CHUNKS(TILE_M, CHUNKS_K)];
    local uint4 slices_b[2][TILE_CHUNKS(TILE_N, CHUNKS_K)];

    const Tile tile = tile_of(sizes, strides);
    const int chunk = get_local_id(0) % CHUNKS_K;
    const int line = get_local_id(0) / CHUNKS_K;
    const int sub_group = get_local_id(0) / LANES;
    const int y = sub_group / GROUPS_N * ITEM_M * OWN_ROWS + LANE % OWN_ROWS;
    const int x = sub_group % GROUPS_N * ITEM_N * HALVES;

    const index2_t matrices = OFFSETS_OF(batch, tile.in_batch);
    global const TYPE(A_KIND)* a = POINTER(TYPE(A_KIND), a) + matrices.x;
    global const TYPE(B_KIND)* b = POINTER(TYPE(B_KIND), b) + matrices.y;
    const AShape shape = A_SHAPE;
    ARow rows[TILE_M / PASS];
    TANDEM_FOR (p, TILE_M / PASS) {
        rows[p] = row_of(shape, min(tile.first_row + line + p * PASS, (index_t)GEMM_M - 1));
    }
#ifdef INTEGERS
    // A keeps its zero point, and its padding is that. The totals of B's rows take it off.
    const int zero = *POINTER(int, zero);
    int totals[TILE_N / PASS];
    TANDEM_FOR (p, TILE_N / PASS) totals[p] = 0;
#else
    const int zero = 0;
#endif

    acc8_t acc[ITEM_M][ITEM_N / 8];
    TANDEM_FOR (i, ITEM_M) {
        TANDEM_FOR (j, ITEM_N / 8) acc[i][j] = 0;
    }
    uint4 next_a[TILE_M / PASS];
    uint4 next_b[TILE_N / PASS];
#define LOAD_SLICES(done)                                                                      \
    do {                                                                                       \
        const int k = tile.k_begin + (done) + chunk * CHUNK;                                   \
        const int remaining = tile.k_begin + tile.k_count - k;                                 \
        TANDEM_FOR (p, TILE_M / PASS) {                                                        \
            next_a[p] = load_a(a, shape, rows[p], tap_of(shape, k), remaining,                 \
                               (zero & 0xff) * 0x01010101u);                                   \
        }                                                                                      \
        TANDEM_FOR (p, TILE_N / PASS) {                                                        \
            const index_t column = tile.first_column + min(line + p * PASS, tile.columns - 1); \
            next_b[p] = load_b(b + (column * (index_t)LDB + k), remaining);                    \
        }                                                                                      \
    } while (0)

    LOAD_SLICES(0);
    for (int done = 0, stage = 0; done < tile.k_count; done += TILE_K, stage ^= 1) {
        TANDEM_FOR (p, TILE_M / PASS) {
            slices_a[stage][OWN_AT(line + p * PASS, chunk, TILE_M)] = next_a[p];
        }
        TANDEM_FOR (p, TILE_N / PASS) {
            slices_b[stage][SHARED_AT(line + p * PASS, chunk, TILE_N)] = next_b[p];
#ifdef INTEGERS
            totals[p] += total_of(next_b[p]);
#endif
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        LOAD_SLICES(done + TILE_K);
        TANDEM_FOR (step, CHUNKS_K / 2) {
            uint8 own[ITEM_M];
            TANDEM_FOR (i, ITEM_M)
                own[i] = load_own(slices_a[stage], y + i * OWN_ROWS, step, TILE_M);
            TANDEM_FOR (j, ITEM_N / 8) {
                const shared_t shared =
                    load_shared(slices_b[stage], x + j * SHARED_ROWS, step, TILE_N);
                TANDEM_FOR (i, ITEM_M) acc[i][j] = MULTIPLY(shared, own[i], acc[i][j]);
            }
        }
    }

#ifdef INTEGERS
    local int parts[CHUNKS_K][TILE_N];
    TANDEM_FOR (p, TILE_N / PASS) parts[chunk][line + p * PASS] = totals[p];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    TANDEM_FOR (q, ITEM_N / 4) {
        const int left = x + ROW_OF_QUAD(q);
        const float4 shift = SHIFT_AT(left);
        acc4_t offset = 0;
#ifdef INTEGERS
        TANDEM_FOR (c, CHUNKS_K) offset += zero * vload4(0, parts[c] + left);
#endif
        TANDEM_FOR (i, ITEM_M) {
            const int top = y + i * OWN_ROWS;
            const acc4_t sums = (q % 2 == 0 ? acc[i][q / 2].lo : acc[i][q / 2].hi) - offset;
            STORE_SUMS(top, left, sums, shift, RESIDUAL_OF(top, left));
        }
    }
}
