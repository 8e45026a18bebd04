// What every kernel may use. OpenCL C 1.2, with no extension required.
// Users' kernels include it too, so a new name must start with TANDEM_ or tandem_.
#ifndef TANDEM_HELPERS_H
#define TANDEM_HELPERS_H

// A multiply and an add fuse only where the source says so, so a formula gives the same bits in an
// epilogue as it does alone.
#pragma OPENCL FP_CONTRACT OFF

#if defined(cl_khr_fp64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#if defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#if defined(TANDEM_DEBUG) && defined(cl_arm_printf)
#pragma OPENCL EXTENSION cl_arm_printf : enable
#endif

// a * b + c, rounded once where the hardware can do that. Elsewhere `fma` would be emulated.
#ifdef TANDEM_UNFUSED
#define TANDEM_MAD mad
#else
#define TANDEM_MAD fma
#endif

#define TANDEM_JOIN_TOKENS(a, b) a##b
#define JOIN(a, b) TANDEM_JOIN_TOKENS(a, b)
#define UNROLL _Pragma("unroll")
#define TANDEM_PRAGMA(words) _Pragma(#words)
#define UNROLL_BY(count) TANDEM_PRAGMA(unroll count)

// Intel's Arc has a mode with twice the registers for each thread, and 4 threads in the place of 8.
// LARGE_GRF asks for it. Otherwise the compiler is free to take it for a kernel that spills.
#ifdef TANDEM_ARC
#ifdef LARGE_GRF
#define TANDEM_THREADS "num-thread-per-eu 4"
#else
#define TANDEM_THREADS "num-thread-per-eu 0"
#endif
#define GROUP_OF(items) __attribute__((reqd_work_group_size(items, 1, 1), annotate(TANDEM_THREADS)))
#else
#define GROUP_OF(items) __attribute__((reqd_work_group_size(items, 1, 1)))
#endif

// A loop of a constant count, unrolled so that the arrays which it indexes can be in registers.
#ifndef TANDEM_MESA
#define TANDEM_FOR(i, count) \
    UNROLL                   \
    for (int i = 0; i < (count); ++i)
#else
// Mesa ignores the pragma, but unrolls any loop whose 64-bit counter indexes all of a private
// array, unless its body has a loop that stays one. So `i` goes through an array of zeros, which
// then folds away. Mesa also leaves these in scratch memory: a union, an array that has an
// initialiser, and a struct that has padding or is all zeros.
static inline long tandem_clear(private int* zeros, long count) {
    for (long i = 0; i < count; ++i) zeros[i] = 0;
    return 0;
}
#define TANDEM_FOR_WITH(i, count, turn)                  \
    int JOIN(turn, _zeros)[(count) > 0 ? (count) : 1];   \
    long turn = tandem_clear(JOIN(turn, _zeros), count); \
    for (int i = 0; turn < (count); i = turn + 1 + JOIN(turn, _zeros)[turn], ++turn)
#define TANDEM_FOR(i, count) TANDEM_FOR_WITH(i, count, JOIN(tandem_turn, __COUNTER__))
#endif

// Declares an array of a vector's four components.
#define TANDEM_LANES(type, name, vector) \
    type name[4];                        \
    name[0] = (vector).x;                \
    name[1] = (vector).y;                \
    name[2] = (vector).z;                \
    name[3] = (vector).w

// These do nothing unless TANDEM_OPENCL_DEBUG is set. OpenCL C 1.2 has no variadic macros, so
// printf's arguments have parentheses of their own: DEBUG_PRINT(("x = %d\n", x)).
#ifdef TANDEM_DEBUG
#define DEBUG_PRINT(arguments) printf arguments
#define DEBUG_ASSERT(condition)                                                         \
    do {                                                                                \
        if (!(condition)) {                                                             \
            printf("assertion failed at line %d, item (%d, %d, %d): %s\n", __LINE__,    \
                   (int)get_global_id(0), (int)get_global_id(1), (int)get_global_id(2), \
                   #condition);                                                         \
        }                                                                               \
    } while (0)
#else
#define DEBUG_PRINT(arguments) ((void)0)
#define DEBUG_ASSERT(condition) ((void)0)
#endif

// VECTOR(float, 4) is float4. The conversions take scalar and vector types.
#define VECTOR(type, size) JOIN(type, size)
#define CONVERT(type, value) JOIN(convert_, type)(value)
#define CONVERT_SATURATED(type, value) JOIN(JOIN(convert_, type), _sat)(value)

// The host chooses int once it has shown that every index of the launch fits.
#ifndef INDEX
#define INDEX long
#endif
typedef INDEX index_t;
typedef JOIN(u, INDEX) uindex_t;

// The parameters that the host binds for a Place: a buffer and an offset in bytes.
#define BUFFER(name) global uchar* restrict name##_buffer, long name##_offset
#define POINTER(type, name) ((global type*)(name##_buffer + name##_offset))

// The parameters for a TensorArgument. The offset is that of the window's first element, strides
// count elements, and a broadcast dimension has stride 0.
#define TENSOR(name) BUFFER(name), long4 name##_strides
#define ELEMENT(type, name, i, j, k)                                                           \
    (POINTER(type, name) + (index_t)name##_strides.x * (i) + (index_t)name##_strides.y * (j) + \
     (index_t)name##_strides.z * (k))

// A quad is a vector of four. This is the first `count` of four floats, which may be none. The rest
// are 0.
static inline float4 load_partial(global const float* from, index_t count) {
    return (float4)(count > 0 ? from[0] : 0.0f, count > 1 ? from[1] : 0.0f,
                    count > 2 ? from[2] : 0.0f, count > 3 ? from[3] : 0.0f);
}

static inline void store_partial(global float* to, float4 value, index_t count) {
    if (count > 0) to[0] = value.x;
    if (count > 1) to[1] = value.y;
    if (count > 2) to[2] = value.z;
    if (count > 3) to[3] = value.w;
}

// The same, as one access where the host has shown rows to be aligned and of whole vectors.
static inline float4 load_quad(global const float* from, index_t count, const bool aligned) {
    if (aligned) {
        DEBUG_ASSERT(count <= 0 || (count >= 4 && (size_t)from % 16 == 0));
        return count > 0 ? *(global const float4*)from : (float4)(0.0f);
    }
    return load_partial(from, count);
}

static inline void store_quad(global float* to, float4 value, index_t count, const bool aligned) {
    if (!aligned) {
        store_partial(to, value, count);
    } else if (count > 0) {
        *(global float4*)to = value;
    }
}

// 16-bit floats are stored as ushort, and need no extension.
static inline float from_f16(ushort bits) { return vload_half(0, (private const half*)&bits); }
static inline float from_bf16(ushort bits) { return as_float((uint)bits << 16); }

static inline ushort to_f16(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (private half*)&bits);
    return bits;
}

static inline ushort to_bf16(float value) {
    const uint bits = as_uint(value);
    return isnan(value) ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

#endif
