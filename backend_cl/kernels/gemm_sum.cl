// Adds the partial sums of a split-K GEMM, always in order, and applies the epilogue.
#include "epilogue.h"

// `sizes` is the output's rows and columns, and how many partial sums each has.
kernel void gemm_sum(HOOK_PARAMETERS BUFFER(partials), BUFFER(output), long4 sizes,
                     EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    const index_t rows = sizes.x;
    const index_t columns = sizes.y;
    const uindex_t quads = (columns + 3) / 4;
    const index_t row = (uindex_t)get_global_id(0) / quads;
    const index_t column = (uindex_t)get_global_id(0) % quads * 4;
    if (row >= rows) {
        return;
    }
    const index_t at = row * columns + column;
    global const float* partial = POINTER(float, partials) + at;
    float4 sum = 0.0f;
    for (int i = 0; i < (int)sizes.z; ++i, partial += rows * columns) {
        sum += load_quad(partial, columns - column, OUTPUT_ALIGNED);
    }
    EPILOGUE_AND_STORE(POINTER(output_t, output), sum, at, column, columns - column);
}
