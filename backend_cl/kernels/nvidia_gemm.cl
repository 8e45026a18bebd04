// The GEMM on NVIDIA's tensor cores: C = epilogue(A B).
//
//      local memory: a ring of STAGES                     registers
//                                                           TILE_N
//          TILE_K (128 bytes)                       +--------------------+
//          +-----------+ -+ -+                   16 | warp 0             |
//   TILE_M |     A     |  |  |    mma.sync       16 | warp 1             | TILE_M
//          +-----------+  |  |    -------->         |  ...               |
//   TILE_N | B, as [n] |  |  |    or wgmma       16 | warp 0, next block |
//          +-----------+ -+ -+                      +--------------------+
//
// cp.async fills the ring while an earlier stage is multiplied. At the end each warp passes its
// accumulators through local memory, so that the epilogue stores whole quads.
//
// The host defines these, and what epilogue.h and gemm_rows.h need:
//   TILE_M, TILE_N, WARPS    the work-group's tile, and its size over 32
//   STAGES, PREFETCHED       the ring's length, and how many stages load ahead
//   BAND                     the rows of tiles that are rasterised together
//   PENDING                  one fewer than that, as a literal for PTX
//   HOPPER                   wgmma, or else mma.sync
//   A_KIND, B_KIND           the element types, as storage.h names them
//   ELEMENT_BYTES            their size
//   ELEMENT_WORD             the unsigned type of that size
//   A_PIECE                  the bytes, up to 16, in which rows of A are whole and aligned
//   MERGED                   whether B has the filters of several groups along its diagonal
//   B_N_MAJOR                whether B is [k][n]. If not, it may come from nvidia_pack.cl
//   TF32X3                   f32 as three tf32 products of high and low parts, instead of one
//   OVERLAP                  one stage is still being multiplied as the next starts
//   PING_PONG                the two halves of the work-group take turns on the tensor cores
//   ALLOWS_SPLIT_K           several work-groups may share a tile, each with one range of K
//   PARTIALS_AT_ONCE         how many of their partial sums the last one loads together
//   RAW_ACCUMULATORS         if integer results are stored with no epilogue
#include "epilogue.h"
#if HOPPER
#include "nvidia_wgmma.h"
#else
#include "nvidia_mma.h"
#endif

// The epilogue takes a PIECE of columns at a time.
#define PITCH (TILE_N + 8)
#define PIECE (TILE_N % 64 == 0 ? 64 : 32)
#define PIECES (TILE_N / PIECE)
#define PIECE_PASSES (PIECE / 8)
#define LOCAL_BYTES \
    (STAGES * STAGE_BYTES > TILE_M * PITCH * 4 ? STAGES * STAGE_BYTES : TILE_M * PITCH * 4)

// For integers, the totals of the columns of B follow, which take the zero point off.
#define TOTALS_BYTES (ELEMENT_BYTES == 1 ? 4 * TILE_N : 0)

// clang-format off
#define FOR_ACCUMULATORS(block, i, step) \
    TANDEM_FOR (block, BLOCKS) UNROLL for (int i = 0; i < ACCS; i += step)
// clang-format on

// 3xTF32 leaves the tensor cores idle at each step's start and end. With PING_PONG, the two halves
// keep half a step apart, so that each fills the other's gaps. A half starts a step once the other
// has handed over, which says that its share of that step is loaded, and that it is done with the
// step before last.
#define HALF ((uint)get_local_id(0) / 128)

static inline void await_turn() { asm volatile("bar.sync %0, 256;" ::"r"(1 + HALF) : "memory"); }

static inline void give_turn() { asm volatile("bar.arrive %0, 256;" ::"r"(2 - HALF) : "memory"); }

static inline void hand_over() {
    AWAIT_COPIES(0);
    PUBLISH_STAGE();
    give_turn();
}

static inline void issue_mma(private Accumulators* acc, uint stage) {
#if ELEMENT_BYTES < 4
    BEGIN_MMA(acc);
    TANDEM_FOR (slice, 4) multiply_in_place(acc, stage, slice);
#else
    uint4 high[4][BLOCKS];
    TANDEM_FOR (slice, 4) {
        TANDEM_FOR (block, BLOCKS) high[slice][block] = fragment_of(stage, block, slice);
    }
    // Tensor cores truncate what they add to a larger accumulator, so the small products come
    // first.
    TANDEM_FOR (slice, 4) {
        uint4 low[BLOCKS];
        TANDEM_FOR (block, BLOCKS) {
            const float4 x = as_float4(high[slice][block]);
            high[slice][block] =
                TF32X3 ? high_part(x)
                       : (uint4)(to_tf32(x.x), to_tf32(x.y), to_tf32(x.z), to_tf32(x.w));
            low[block] = low_part(x, high[slice][block]);
        }
        BEGIN_MMA(acc);
        if (TF32X3) multiply(acc, low, stage + A_BYTES, slice, slice > 0);
        multiply(acc, high[slice], stage + A_BYTES + TF32X3 * B_BYTES, slice, true);
        if (PING_PONG && slice == 3) hand_over();
    }
    TANDEM_FOR (slice, TF32X3 ? 4 : 0) {
        multiply(acc, high[slice], stage + A_BYTES, slice, true);
    }
#endif
    COMMIT_MMA();
}

// Loads that take long to issue come after the products have been started.
#ifdef LOAD_LANES
#define LOADS_LATE 1
#else
#define LOADS_LATE (TF32X3 || A_PIECE < 16)
#endif

static inline void main_loop(private Accumulators* acc, private Loader* loader, uint ring) {
    const int steps = (loader->remaining + TILE_K - 1) / TILE_K;
    UNROLL_BY(1)
    for (int ahead = 0; ahead < PREFETCHED; ++ahead) {
        load_step(ring + ahead * STAGE_BYTES, loader);
    }
    Accumulators latest[BLOCKS];
    FOR_ACCUMULATORS (block, i, 1) acc[block][i] = latest[block][i] = 0;
    uint read = 0;
    uint written = PREFETCHED;
    if (PING_PONG) {
        AWAIT_COPIES(1);
        PUBLISH_STAGE();
        if (HALF == 1) give_turn();
    }
    UNROLL_BY(1)
    for (int step = 0; step < steps; ++step) {
        if (PING_PONG) {
            await_turn();
        } else {
            AWAIT_COPIES(PENDING);
            PUBLISH_STAGE();
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (!LOADS_LATE) load_step(ring + written * STAGE_BYTES, loader);
        issue_mma(latest, ring + read * STAGE_BYTES);
        if (LOADS_LATE) load_step(ring + written * STAGE_BYTES, loader);
        read = read + 1 == STAGES ? 0 : read + 1;
        written = written + 1 == STAGES ? 0 : written + 1;
        AWAIT_MMA(latest, OVERLAP);
        if (TF32X3) {
            FOR_ACCUMULATORS (block, i, 1) acc[block][i] += latest[block][i];
        }
    }
    if (PING_PONG && HALF == 0) await_turn();
    AWAIT_MMA(latest, 0);
#if TF32X3
    FOR_ACCUMULATORS (block, i, 1) acc[block][i] *= 1 / TF32X3_SCALE / TF32X3_SCALE;
#else
    FOR_ACCUMULATORS (block, i, 1) acc[block][i] = latest[block][i];
#endif
}

// Split-K: each work-group that shares a tile leaves its accumulators in `partials`. The last to
// finish adds them all, in the order of K, and is the only one for which this is true.
static inline bool reduce_split_k(private Accumulators* acc, global uint4* partials,
                                  global uint* counter, uint split, uint split_k, int rows,
                                  local int* last) {
#define PARTIAL(split, block, i) \
    (partials + ((((split) * BLOCKS + (block)) * ACCS + (i)) / 4 * ITEMS + get_local_id(0)))
    FOR_ACCUMULATORS (block, i, 4) {
        const acc_t* own = acc[block] + i;
        if (BLOCK_ROW(block) < rows) {
            *PARTIAL(split, block, i) = as_uint4((acc4_t)(own[0], own[1], own[2], own[3]));
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) *last = arrives_last(counter, split_k);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!*last) {
        return false;
    }
    FOR_ACCUMULATORS (block, i, 1) acc[block][i] = 0;
    UNROLL_BY(PARTIALS_AT_ONCE)
    for (uint other = 0; other < (BLOCK_ROW(0) < rows ? split_k : 0); ++other) {
        FOR_ACCUMULATORS (block, i, 4) {
            const uint4 bits = load_fresh(PARTIAL(other, block, i));
            const acc4_t quad = *(private const acc4_t*)&bits;
            acc[block][i] += quad.x;
            acc[block][i + 1] += quad.y;
            acc[block][i + 2] += quad.z;
            acc[block][i + 3] += quad.w;
        }
    }
    return true;
}

// Where a lane's accumulator lies in the tile.
#define ROW_OF_ACC(block, i) (BLOCK_ROW(block) + lane / 4 + (i) / 2 % 2 * 8)
#define COLUMN_OF_ACC(i) ((i) / 4 * 8 + lane % 4 * 2 + (i) % 2)

#define HAS_PLAIN_SUMS (TF32X3 || (MERGED && ELEMENT_BYTES > 1))
#if HAS_PLAIN_SUMS
// One element by plain f32 arithmetic. It is for infinities and NaN, which spoil a product's low
// parts and other groups' zeros, and for values too large to be scaled. `groups` is the inputs and
// the outputs of one, and how many are merged.
static inline float plain_sum(private const Loader* loader, index_t row, int column,
                              global const b_t* b, int k, int4 groups) {
    const ARow own = row_of(loader->shape, row);
    Tap tap = tap_of(loader->shape, 0);
    float sum = 0.0f;
    UNROLL_BY(1)
    for (int kk = 0; kk < k; ++kk, tap = advance(loader->shape, tap, 1)) {
        float weight = WIDEN(B_KIND)(b[kk]);
#if TF32X3
        const float low = b[loader->low_parts + kk];
        weight = isnan(weight) ? low : (weight + low) * (1 / TF32X3_SCALE);
#endif
        const bool is_own = !MERGED || kk / groups.x % groups.z == column / groups.y;
        const index_t at = locate(loader->shape, own, tap);
        const float x = is_own && present(loader->shape, own, tap)
                            ? INPUT_ELEMENT(&loader->hooks, A_KIND, loader->a, at)
                            : 0.0f;
        sum = fma(x, weight, sum);
    }
    return sum;
}
#endif

// Asks for the tile's part of an operand of the epilogue, so that it comes during the main loop.
#define LINES_OF(type) ((TILE_N * (int)sizeof(type) + 127) / 128)
#define PREFETCH_TILE(type, operand)                                                       \
    for (int i = item; i < rows * LINES_OF(type); i += ITEMS) {                            \
        const int x = i % LINES_OF(type) * (128 / (int)sizeof(type));                      \
        if (x < columns) prefetch_near(operand + (corner + i / LINES_OF(type) * ldc + x)); \
    }

// `raster` has the reciprocals of split_k, a matrix's tiles, a band's, and the last band's height.
GROUP_OF(ITEMS)
kernel void nvidia_gemm(HOOK_PARAMETERS GEMM_PARAMETERS, BUFFER(zero), BUFFER(partials),
                        global uint* counters, int4 groups, int8 raster, EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    local uint4 memory[(LOCAL_BYTES + TOTALS_BYTES) / 16] __attribute__((aligned(1024)));

    LEAVE_UNLESS_REBUILT();

    const index_t m = GEMM_M;
    const index_t n = GEMM_N;
    const uint split_k = SPLIT_K;
    const uint tiles_m = (m + TILE_M - 1) / TILE_M;
    const uint tiles_n = (n + TILE_N - 1) / TILE_N;
    const uint group = get_global_id(0) / ITEMS;
    const uint tile = quotient_of(group, raster.s01);
    const uint split = group - tile * split_k;
    const uint in_batch = quotient_of(tile, raster.s23);
    const uint in_matrix = tile - in_batch * tiles_m * tiles_n;
    const uint band = quotient_of(in_matrix, raster.s45) * BAND;
    const uint in_band = in_matrix - band * tiles_n;
    const uint height = min(tiles_m - band, (uint)BAND);
    const uint across = height == BAND ? in_band / BAND : quotient_of(in_band, raster.s67);
    const index_t first_row = (index_t)(band + in_band - across * height) * TILE_M;
    const index_t first_column = (index_t)across * TILE_N;
    const int rows = min(m - first_row, (index_t)TILE_M);
    const int columns = min(n - first_column, (index_t)TILE_N);

    const uint item = get_local_id(0);
    const int k = GEMM_K;
    const int padded_k = (k + CHUNK - 1) / CHUNK * CHUNK;
    const int k_begin = split * (int)K_PER_SPLIT;
    const index2_t matrices = BATCH_COUNT == 1 ? (index2_t)(0) : OFFSETS_OF(batch, in_batch);
    const index_t ldb = LDB;
    global const b_t* b = POINTER(b_t, b) + (matrices.y + first_column * (B_N_MAJOR ? 1 : ldb));

    Loader loader;
    loader.hooks = hooks;
    loader.a = POINTER(a_t, a) + matrices.x;
    loader.shape = A_SHAPE;
    TANDEM_FOR (pass, A_PASSES) {
        loader.rows[pass] =
            row_of(loader.shape, first_row + min((int)item / 8 + pass * PASS, rows - 1));
    }
    loader.tap = tap_of(loader.shape, k_begin + item % 8 * CHUNK);
    loader.b = b + (((index_t)item / 8 + (B_N_MAJOR ? k_begin : 0)) * ldb + item % 8 * CHUNK +
                    (B_N_MAJOR ? 0 : k_begin));
    loader.ldb = ldb;
    loader.low_parts = padded_k;
    loader.columns = columns;
    loader.remaining = min((int)K_PER_SPLIT, k - k_begin);

    AWAIT_EARLIER_LAUNCHES();
    const int zero = ELEMENT_BYTES == 1 ? *POINTER(int, zero) : 0;
    loader.padding = (zero & 0xff) * 0x01010101u;

    const index_t ldc = LDC;
    const index_t left_column = first_column + in_batch * (index_t)batch_step.y;
    const index_t corner = (first_row + in_batch * (index_t)batch_step.x) * ldc + left_column;
    local const int* totals = (local const int*)(memory + LOCAL_BYTES / 16);
    if (ELEMENT_BYTES == 1 && item < columns) {
        START_COPY(4, LOCAL_ADDRESS(totals + item), b + (item * ldb + padded_k), true);
    }
#define PREFETCH_ROW(type, name) prefetch_near(POINTER(type, name) + (left_column + item * 32));
    if (item * 32 < columns) {
        if (MAY_ADD_BIAS && adds.x) PREFETCH_ROW(TYPE(BIAS), bias)
        FOR_ROW_OPERANDS(PREFETCH_ROW)
    }
    if (MAY_ADD_RESIDUAL && adds.y) PREFETCH_TILE(stored_t, POINTER(stored_t, residual))
    FOR_WHOLE_OPERANDS(PREFETCH_TILE)

    Accumulators acc[BLOCKS];
    main_loop(acc, &loader, LOCAL_ADDRESS(memory));
    if (ALLOWS_SPLIT_K && split_k > 1 &&
        !reduce_split_k(acc,
                        POINTER(uint4, partials) + (size_t)tile * split_k * (TILE_M * TILE_N / 4),
                        counters + tile, split, split_k, rows, (local int*)memory)) {
        return;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int lane = item % 32;
    local acc_t* laid_out = (local acc_t*)memory;
    const uint first =
        opaque(LOCAL_ADDRESS(laid_out + ROW_OF_ACC(0, 0) * PITCH + COLUMN_OF_ACC(0)));
    FOR_ACCUMULATORS (block, i, 2) {
        store_local_pair(first + 4 * ((block * WARPS * 16 + i / 2 % 2 * 8) * PITCH + i / 4 * 8),
                         as_uint(acc[block][i]), as_uint(acc[block][i + 1]));
    }
#if HAS_PLAIN_SUMS
    float zero_if_finite = 0.0f;
    FOR_ACCUMULATORS (block, i, 1) zero_if_finite = fma(acc[block][i], 0.0f, zero_if_finite);
    UNROLL_BY(1)
    for (int i = 0; i < (zero_if_finite == 0.0f ? 0 : BLOCKS * ACCS); ++i) {
        const int y = ROW_OF_ACC(i / ACCS, i);
        const int x = COLUMN_OF_ACC(i % ACCS);
        if (y < rows && x < columns && !isfinite(laid_out[y * PITCH + x])) {
            laid_out[y * PITCH + x] =
                plain_sum(&loader, first_row + y, first_column + x, b + x * ldb, k, groups);
        }
    }
#endif
    WARP_BARRIER();

    global output_t* c = POINTER(output_t, c);
    UNROLL_BY(1)
    for (int piece = 0; piece < BLOCKS * PIECES; ++piece) {
        const int top = BLOCK_ROW(piece / PIECES);
        const int left = piece % PIECES * PIECE;
        if (top >= rows || left >= columns) {
            continue;
        }
        const int x = lane % (PIECE / 4) * 4;
        const int y = lane / (PIECE / 4);
        const int width = columns - left - x;
        const index_t column = left_column + left + x;
        const index_t at = corner + (top + y) * ldc + left + x;
#define PASS_ROW(pass) ((pass) * (16 / PIECE_PASSES))
#define COUNT(pass) (top + y + PASS_ROW(pass) < rows ? width : 0)

#if ELEMENT_BYTES == 1
        const int4 offset = zero * *(local const int4*)(totals + left + x);
#else
        const float4 offset = 0.0f;
#endif
        const float4 shift = BIAS_AT(column, width);
        float4 values[PIECE_PASSES];
        FinishedQuad results[PIECE_PASSES];
        TANDEM_FOR (pass, PIECE_PASSES) {
            values[pass] = RESIDUAL_AT(at + PASS_ROW(pass) * ldc, COUNT(pass));
        }
        TANDEM_FOR (pass, PIECE_PASSES) {
            const acc4_t sum =
                *(local const acc4_t*)(laid_out + (top + y + PASS_ROW(pass)) * PITCH + left + x) -
                offset;
#ifdef RAW_ACCUMULATORS
            STORE4(i32)(c + (at + PASS_ROW(pass) * ldc), sum, COUNT(pass), OUTPUT_ALIGNED);
#else
            ACTIVATE(values[pass], convert_float4(sum) + shift + values[pass],
                     at + PASS_ROW(pass) * ldc, column, width, COUNT(pass));
            results[pass] = FINISH_QUAD(at + PASS_ROW(pass) * ldc, values[pass], COUNT(pass));
#endif
        }
#ifndef RAW_ACCUMULATORS
        TANDEM_FOR (pass, PIECE_PASSES) {
            STORE_FINISHED(OUTPUT, c, at + PASS_ROW(pass) * ldc, results[pass], COUNT(pass),
                           OUTPUT_ALIGNED);
        }
#endif
    }
}
