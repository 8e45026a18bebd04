#include "isa/entries.h"
#include "isa/simd.h"

#define TANDEM_TEXT_OF(name) #name
#define TANDEM_TEXT(name) TANDEM_TEXT_OF(name)

namespace tandem::cpu::TANDEM_ISA {

constinit const IsaTable table = {
    .name = TANDEM_TEXT(TANDEM_ISA),
    .lanes = lanes,
    .gemm_rows = tile_rows,
    .gemm_columns = tile_vectors * lanes,
    .unary = unary,
    .binary = binary,
    .where = where,
    .cast = cast,
    .quantize = quantize,
    .dequantize = dequantize,
    .reduce = reduce,
    .pool = pool,
    .depthwise = depthwise,
    .gemm = gemm,
    .integer_gemm = integer_gemm,
    .softmax = softmax,
    .normalise = normalise,
    .resample = resample,
    .copy = copy,
    .transpose = transpose,
    .winograd_input = winograd_input,
    .winograd_weights = winograd_weights,
    .winograd_output = winograd_output,
};

}  // namespace tandem::cpu::TANDEM_ISA
