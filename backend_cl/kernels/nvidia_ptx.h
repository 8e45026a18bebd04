// The PTX instructions, of sm_80 and later, that OpenCL C has no words for. Local memory is reached
// by its 32-bit addresses.
#ifndef TANDEM_NVIDIA_PTX_H
#define TANDEM_NVIDIA_PTX_H

#include "storage.h"

#define TEXT_OF(x) #x
#define TEXT(x) TEXT_OF(x)
#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))

// A kind's name in PTX. f32 reaches the tensor cores as tf32.
#define PTX_TYPE(kind) JOIN(kind, _ptx)
#define f32_ptx "tf32"
#define f16_ptx "f16"
#define bf16_ptx "bf16"
#define i8_ptx "s8"
#define u8_ptx "u8"

// Starts to copy 16 bytes, or zeros if they are not there.
static inline void start_copy(uint to, global const void* from, bool there) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(there ? 16 : 0));
}

// The same for 16 bytes, or for 8 or 4, which go through the L1 cache.
#define START_COPY(bytes, to, from, there) JOIN(START_COPY_, bytes)(to, from, there)
#define START_COPY_16 start_copy
#define START_COPY_8(to, from, there) START_PIECE(8, to, from, there)
#define START_COPY_4(to, from, there) START_PIECE(4, to, from, there)
#define START_PIECE(bytes, to, from, there)                                                    \
    asm volatile("cp.async.ca.shared.global [%0], [%1], " #bytes ", %2;" ::"r"(to), "l"(from), \
                 "r"((there) ? bytes : 0))

// The same, but it leaves local memory as it is if they are not there.
#define COPY_IF(bytes, to, from, there)                                              \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async." JOIN(          \
                     COPY_FORM_, bytes) " [%0], [%1], " TEXT(bytes) "; }" ::"r"(to), \
                 "l"(from), "r"((int)(there)))
#define COPY_FORM_16 "cg.shared.global.L2::128B"
#define COPY_FORM_8 "ca.shared.global"
#define COPY_FORM_4 COPY_FORM_8

// Copies are waited for in the batches that they were committed in.
#define COMMIT_COPIES() asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group " TEXT(pending) ";" ::: "memory")
#define WARP_BARRIER() asm volatile("bar.warp.sync 0xffffffff;" ::: "memory")

// Within a linked launch, what the launches before wrote can be read only after this. It is for all
// the work-items, and comes before any of their accesses to global memory.
#define AWAIT_EARLIER_LAUNCHES() asm volatile("// await\n" ::: "memory")

// A barrier for some whole warps.
static inline void await_items(uint number, uint items) {
    asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(items) : "memory");
}

// For a value that is the same in all of a warp, so that the compiler knows it to be.
static inline uint first_lane(uint value) {
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, 0xffffffff;" : "+r"(value));
    return value;
}

// Hides a value's bits, so that constants added to it become the offsets of instructions.
static inline uint opaque(uint value) {
    asm("" : "+r"(value));
    return value;
}

static inline void store_local(uint to, uint4 words) {
    asm volatile("st.shared.v4.b32 [%0], {%1,%2,%3,%4};" ::"r"(to), "r"((uint)words.x),
                 "r"((uint)words.y), "r"((uint)words.z), "r"((uint)words.w)
                 : "memory");
}

static inline void store_local_pair(uint to, uint first, uint second) {
    asm volatile("st.shared.v2.b32 [%0], {%1,%2};" ::"r"(to), "r"(first), "r"(second) : "memory");
}

// 4, 8 or 16 bytes of one word.
static inline void fill_local(uint to, uint word, const int bytes) {
    if (bytes == 4) asm volatile("st.shared.b32 [%0], %1;" ::"r"(to), "r"(word) : "memory");
    if (bytes == 8) store_local_pair(to, word, word);
    if (bytes == 16) store_local(to, (uint4)(word));
}

// Reads past this multiprocessor's cache, to see what other work-groups have stored.
static inline uint4 load_fresh(global const uint4* from) {
    uint x, y, z, w;
    asm volatile("ld.global.cg.v4.b32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                 : "l"(from));
    return (uint4)(x, y, z, w);
}

static inline void prefetch_line(global const void* at) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
}

static inline void prefetch_near(global const void* at) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(at));
}

// The sum, plus the products of four unsigned bytes by four signed ones.
static inline int dp4a(uint codes, uint bytes, int sum) {
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(codes), "r"(bytes));
    return sum;
}

// Counts an arrival, and says whether it is the last. That one sets the counter back to 0, and sees
// what the others' work-groups stored before their last barriers.
static inline bool arrives_last(global uint* counter, uint arrivals) {
    uint before;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(counter), "r"(arrivals - 1)
                 : "memory");
    return before == arrivals - 1;
}

// The same, for one that need not know.
static inline void count_arrival(global uint* counter, uint arrivals) {
    asm volatile("red.release.gpu.global.inc.u32 [%0], %1;" ::"l"(counter), "r"(arrivals - 1)
                 : "memory");
}

// The next of `count` numbers, after the last of which the counter is 0 again.
static inline uint take_ticket(global uint* counter, uint count) {
    uint ticket;
    asm volatile("atom.global.inc.u32 %0, [%1], %2;" : "=r"(ticket) : "l"(counter), "r"(count - 1));
    return ticket;
}

// Afterwards, what those arrivals' work-groups had stored can be seen.
static inline void await_arrivals(global const uint* counter, uint arrivals) {
    for (uint seen = 0; seen < arrivals;) {
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
    }
}

// Four matrices of 8 rows of 16 bytes. Each lane names one row, and gets one word of each matrix.
#define DEFINE_MATRIX_LOAD(name, form)                                                       \
    static inline uint4 name(uint row) {                                                     \
        uint x, y, z, w;                                                                     \
        asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w)                                    \
                     : "r"(row));                                                            \
        return (uint4)(x, y, z, w);                                                          \
    }
DEFINE_MATRIX_LOAD(load_matrices, "")
DEFINE_MATRIX_LOAD(load_matrices_transposed, ".trans")

// A warp's product of 16 rows by 8 columns, over 32 bytes of K. Of the accumulators, lane 4 g + t
// has columns 2 t and 2 t + 1 of row g, and then of row g + 8.
#define MMA(form, constraint, acc, a, b0, b1)                                                      \
    asm("mma.sync.aligned." form " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"          \
        : constraint((acc)[0]), constraint((acc)[1]), constraint((acc)[2]), constraint((acc)[3])   \
        : "r"((uint)(a).x), "r"((uint)(a).y), "r"((uint)(a).z), "r"((uint)(a).w), "r"((uint)(b0)), \
          "r"((uint)(b1)))

static inline uint to_tf32(float value) {
    uint bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return bits;
}

// For 3xTF32, an f32 is split into a high part of 11 bits, and the rest. Both are scaled up, so
// that even a denormal's parts are normal numbers. What overflows instead gives a sum that is not
// finite.
#define TF32X3_SCALE 0x1p24f
static inline uint4 high_part(float4 x) {
    return (as_uint4(x * TF32X3_SCALE) + 0x1000u) & 0xffffe000u;
}
static inline uint4 low_part(float4 x, uint4 high) {
    return as_uint4(fma(x, (float4)(TF32X3_SCALE), -as_float4(high)));
}

#endif
