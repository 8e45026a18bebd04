// The GEMM core on tensor cores. A group of WARPS owns TILE_M x TILE_N of C. Steps pass through a
// ring of STAGES in local memory, and with OVERLAP one is still being multiplied as the next
// starts.
//
// f32 is SPLIT into three tf32 products, or else rounded to one. B then comes from nvidia_pack.cl,
// as integers do.
#include "epilogue.h"
#include "strided.h"
#if HOPPER
#include "nvidia_wgmma.h"
#else
#include "nvidia_mma.h"
#endif

// A warp lays its sums out in local memory, and finishes them as quads, a PIECE of columns at a
// time.
#define PITCH (TILE_N + 8)
#define PIECE (TILE_N % 64 == 0 ? 64 : 32)
#define PIECES (TILE_N / PIECE)
#define PIECE_PASSES (PIECE / 8)
#define LOCAL_BYTES \
    (STAGES * STAGE_BYTES > TILE_M * PITCH * 4 ? STAGES * STAGE_BYTES : TILE_M * PITCH * 4)

#define BAND 16
#define FOR_SUMS FOR_BLOCKS UNROLL for (int i = 0; i < SUMS; ++i)

// Splitting leaves the tensor cores idle at each step's start and end. With TURNS, the group's two
// halves keep half a step apart, so that each fills the other's gaps. A half starts a step once the
// other has handed over, which says that its share of that step is loaded, and that it is done with
// the step before last.
#define HALF ((uint)get_local_id(0) / 128)

static inline void await_turn() { asm volatile("bar.sync %0, 256;" ::"r"(1 + HALF) : "memory"); }

static inline void give_turn() { asm volatile("bar.arrive %0, 256;" ::"r"(2 - HALF) : "memory"); }

static inline void hand_over() {
    AWAIT_COPIES(0);
    PUBLISH_STAGE();
    give_turn();
}

static inline void start_products(private Sums* sums, uint stage) {
#if TERM_BYTES < 4
    BEGIN_PRODUCTS(sums);
    UNROLL for (int slice = 0; slice < 4; ++slice) multiply_in_place(sums, stage, slice);
#else
    uint4 high[4][BLOCKS];
    UNROLL for (int slice = 0; slice < 4; ++slice) {
        FOR_BLOCKS high[slice][block] = fragment_of(stage, block, slice);
    }
// Tensor cores cut off what they add to a larger sum, so the small products come first.
    UNROLL for (int slice = 0; slice < 4; ++slice) {
        uint4 low[BLOCKS];
        FOR_BLOCKS {
            const float4 x = as_float4(high[slice][block]);
            high[slice][block] = SPLIT ? high_part(x) : (uint4)(to_tf32(x.x), to_tf32(x.y), to_tf32(x.z), to_tf32(x.w));
            low[block] = low_part(x, high[slice][block]);
        }
        BEGIN_PRODUCTS(sums);
        if (SPLIT) multiply(sums, low, stage + A_BYTES, slice, slice > 0);
        multiply(sums, high[slice], stage + A_BYTES + SPLIT * B_BYTES, slice, true);
if (TURNS && slice == 3) hand_over();
}
UNROLL for (int slice = 0; slice < 4 && SPLIT; ++slice) {
        multiply(sums, high[slice], stage + A_BYTES, slice, true);
    }
#endif
    COMMIT_PRODUCTS();
}

static inline void add_up(private Sums* sums, private Loader* loader, uint ring) {
    const int steps = (loader->remaining + STEP - 1) / STEP;
#pragma unroll 1
    for (int ahead = 0; ahead < AHEAD; ++ahead) {
        load_step(ring + ahead * STAGE_BYTES, loader);
    }
    Sums latest[BLOCKS];
    FOR_SUMS sums[block][i] = latest[block][i] = 0;
    uint read = 0;
    uint written = AHEAD;
    if (TURNS) {
        AWAIT_COPIES(1);
PUBLISH_STAGE();
if (HALF == 1) give_turn();
    }
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        if (TURNS) {
            await_turn();
        } else {
            AWAIT_COPIES(PENDING);
            PUBLISH_STAGE();
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (!SPLIT) load_step(ring + written * STAGE_BYTES, loader);
        start_products(latest, ring + read * STAGE_BYTES);
        if (SPLIT) load_step(ring + written * STAGE_BYTES, loader);
        read = read + 1 == STAGES ? 0 : read + 1;
        written = written + 1 == STAGES ? 0 : written + 1;
        AWAIT_PRODUCTS(latest, OVERLAP);
        if (SPLIT) FOR_SUMS sums[block][i] += latest[block][i];
    }
    if (TURNS && HALF == 0) await_turn();
AWAIT_PRODUCTS(latest, 0);
    FOR_SUMS sums[block][i] = SPLIT ? sums[block][i] * (1 / SPLIT_SCALE / SPLIT_SCALE) : latest[block][i];
}

// Each group that shares a tile leaves its sums in `shares`. The last to finish adds them all, in
// the order of their terms, and is the only one for which this is true.
static inline bool join_parts(private Sums* sums, global uint4* shares, global uint* counter, uint part, uint parts, int rows, local int* last) {
#define SHARE(part, block, i) (shares + ((((part) * BLOCKS + (block)) * SUMS + (i)) / 4 * ITEMS + get_local_id(0)))
    FOR_BLOCKS UNROLL for (int i = 0; i < SUMS; i += 4) {
        private const sum_t* own = sums[block] + i;
        if (BLOCK_ROW(block) < rows) *SHARE(part, block, i) = as_uint4((sum4_t)(own[0], own[1], own[2], own[3]));
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        DEVICE_FENCE();
        *last = arrives_last(counter, parts);
        DEVICE_FENCE();
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!*last) {
        return false;
    }
    FOR_SUMS sums[block][i] = 0;
UNROLL_BY(PARTS_AT_ONCE)
    for (uint other = 0; other < (BLOCK_ROW(0) < rows ? parts : 0); ++other) {
        FOR_BLOCKS UNROLL for (int i = 0; i < SUMS; i += 4) {
            const uint4 bits = load_fresh(SHARE(other, block, i));
            const sum4_t quad = *(private const sum4_t*)&bits;
            sums[block][i] += quad.x;
            sums[block][i + 1] += quad.y;
            sums[block][i + 2] += quad.z;
            sums[block][i + 3] += quad.w;
        }
    }
    return true;
}

// Where a lane's sum lies in the tile.
#define ROW_OF_SUM(block, i) (BLOCK_ROW(block) + lane / 4 + (i) / 2 % 2 * 8)
#define COLUMN_OF_SUM(i) ((i) / 4 * 8 + lane % 4 * 2 + (i) % 2)

#if SPLIT
// One element by plain f32 arithmetic, for infinities, NaN and values too large to be scaled.
static inline float plain_sum(global const float* a, AShape shape, index_t row, global const float* b, int k, int low_parts) {
    const ARow own = row_of(shape, row);
    Tap tap = tap_of(shape, 0);
    float sum = 0.0f;
#pragma unroll 1
    for (int term = 0; term < k; ++term, tap = advance(shape, tap, 1)) {
        const float low = b[low_parts + term];
        const float weight = isnan(b[term]) ? low : (b[term] + low) * (1 / SPLIT_SCALE);
        sum = fma(present(shape, own, tap) ? a[locate(shape, own, tap)] : 0.0f, weight, sum);
    }
    return sum;
}
#endif

// The arguments are gemm.cl's, and then the memory that parts are joined through.
GROUP_OF(ITEMS)
kernel void nvidia_gemm(BUFFER(a), BUFFER(b), BUFFER(c), long4 sizes, long4 strides, STRIDED_PAIR(products), long2 product_step, A_PARAMETERS, BUFFER(zero),
                        BUFFER(shares), global uint* counters, EPILOGUE_PARAMETERS) {
    local uint4 memory[LOCAL_BYTES / 16] __attribute__((aligned(1024)));

    LEAVE_UNLESS_REBUILT();

// Groups that run together take a compact set of tiles, from a band of rows.
    const index_t m = sizes.x;
    const index_t n = sizes.y;
    const uint parts = strides.z;
    const uint tiles_m = (m + TILE_M - 1) / TILE_M;
    const uint tiles_n = (n + TILE_N - 1) / TILE_N;
    const uint group = get_global_id(0) / ITEMS;
    const uint tile = parts == 1 ? group : group / parts;
    const uint part = group - tile * parts;
    const uint product = strides.w == 1 ? 0 : tile / (tiles_m * tiles_n);
    const uint in_product = tile - product * tiles_m * tiles_n;
    const uint band = in_product / (BAND * tiles_n) * BAND;
    const uint in_band = in_product - band * tiles_n;
    const uint height = min(tiles_m - band, (uint)BAND);
    const index_t first_row = (index_t)(band + in_band % height) * TILE_M;
    const index_t first_column = (index_t)(in_band / height) * TILE_N;
    const int rows = min(m - first_row, (index_t)TILE_M);
    const int columns = min(n - first_column, (index_t)TILE_N);

    const uint item = get_local_id(0);
    const int k = sizes.z;
    const int padded_k = (k + RUN - 1) / RUN * RUN;
    const int first_term = part * (int)sizes.w;
    const index2_t matrices = strides.w == 1 ? (index2_t)(0) : PLACES_OF(products, product);
    const index_t b_stride = strides.x;
    global const b_t* b = POINTER(b_t, b) + (matrices.y + first_column * (B_ACROSS ? 1 : b_stride));
    const int zero = TERM_BYTES == 1 ? *POINTER(int, zero) : 0;

    Loader loader;
    loader.a = POINTER(a_t, a) + matrices.x;
    loader.shape = A_SHAPE;
    UNROLL for (int pass = 0; pass < A_PASSES; ++pass) {
        loader.rows[pass] = row_of(loader.shape, first_row + min((int)item / 8 + pass * PASS, rows - 1));
    }
    loader.tap = tap_of(loader.shape, first_term + item % 8 * RUN);
    loader.padding = (zero & 0xff) * 0x01010101u;
    loader.b = b + (((index_t)item / 8 + (B_ACROSS ? first_term : 0)) * b_stride + item % 8 * RUN + (B_ACROSS ? 0 : first_term));
    loader.b_stride = b_stride;
    loader.low_parts = padded_k;
    loader.columns = columns;
    loader.remaining = min((int)sizes.w, k - first_term);

    Sums sums[BLOCKS];
    add_up(sums, &loader, LOCAL_ADDRESS(memory));
    if (JOINS && parts > 1 &&
        !join_parts(sums, POINTER(uint4, shares) + (size_t)tile * parts * (TILE_M * TILE_N / 4), counters + tile, part, parts, rows, (local int*)memory)) {
        return;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int lane = item % 32;
    local sum_t* laid_out = (local sum_t*)memory;
    FOR_BLOCKS UNROLL for (int i = 0; i < SUMS; i += 2) {
        store_local_pair(LOCAL_ADDRESS(laid_out + ROW_OF_SUM(block, i) * PITCH + COLUMN_OF_SUM(i)), as_uint(sums[block][i]), as_uint(sums[block][i + 1]));
    }
#if SPLIT
    float zero_if_finite = 0.0f;
    FOR_SUMS zero_if_finite = fma(sums[block][i], 0.0f, zero_if_finite);
    UNROLL_BY(1) for (int i = 0; i < (zero_if_finite == 0.0f ? 0 : BLOCKS * SUMS); ++i) {
        const int y = ROW_OF_SUM(i / SUMS, i);
        const int x = COLUMN_OF_SUM(i % SUMS);
        if (y < rows && x < columns && !isfinite(laid_out[y * PITCH + x])) {
            laid_out[y * PITCH + x] = plain_sum(loader.a, loader.shape, first_row + y, b + x * b_stride, k, padded_k);
        }
    }
#endif
    WARP_BARRIER();

    global output_t* c = POINTER(output_t, c);
    const index_t c_stride = strides.y;
#pragma unroll 1
    for (int piece = 0; piece < BLOCKS * PIECES; ++piece) {
        const int top = BLOCK_ROW(piece / PIECES);
        const int left = piece % PIECES * PIECE;
        if (top >= rows || left >= columns) {
            continue;
        }
        const int x = lane % (PIECE / 4) * 4;
        const int y = lane / (PIECE / 4);
        const int width = columns - left - x;
        const index_t column = first_column + left + x + product * (index_t)product_step.y;
        const index_t at = (first_row + top + y + product * (index_t)product_step.x) * c_stride + column;
#define PASS_ROW(pass) ((pass) * (16 / PIECE_PASSES))
#define COUNT(pass) (top + y + PASS_ROW(pass) < rows ? width : 0)

        sum4_t offset = 0;
#if TERM_BYTES == 1
#define TOTAL_OF(i) (i < width ? *(global const int*)(b + ((left + x + i) * b_stride + padded_k)) : 0)
        offset = zero * (int4)(TOTAL_OF(0), TOTAL_OF(1), TOTAL_OF(2), TOTAL_OF(3));
#endif
        const float4 shift = BIAS_AT(column, width);
        float4 residuals[PIECE_PASSES];
        UNROLL for (int pass = 0; pass < PIECE_PASSES; ++pass) {
            residuals[pass] = RESIDUAL_AT(at + PASS_ROW(pass) * c_stride, COUNT(pass));
        }
        UNROLL for (int pass = 0; pass < PIECE_PASSES; ++pass) {
            const sum4_t sum = *(local const sum4_t*)(laid_out + (top + y + PASS_ROW(pass)) * PITCH + left + x) - offset;
#ifdef RAW_SUMS
            STORE4(i32)(c + (at + PASS_ROW(pass) * c_stride), sum, COUNT(pass), OUTPUT_ALIGNED);
#else
            FINISH_SUM(c, convert_float4(sum) + shift + residuals[pass], at + PASS_ROW(pass) * c_stride, column, COUNT(pass));
#endif
        }
    }
}
