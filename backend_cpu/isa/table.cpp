#include "isa/blocks.h"
#include "isa/entries.h"
#include "isa/pixels.h"
#include "isa/simd.h"

#define TANDEM_TEXT_OF(name) #name
#define TANDEM_TEXT(name) TANDEM_TEXT_OF(name)

namespace tandem::cpu::TANDEM_ISA {

constinit const IsaTable table = {
    .name = TANDEM_TEXT(TANDEM_ISA),
    .lanes = lanes,
    .gemm_kernels = gemm_kernels,
    .unary = unary,
    .binary = binary,
    .where = where,
    .affine = affine,
    .cast = cast,
    .quantize = quantize,
    .dequantize = dequantize,
    .reduce = reduce,
    .pool = pool,
    .depthwise = depthwise,
    .direct_conv = direct_conv,
    .softmax = softmax,
    .normalise = normalise,
    .column_moments = column_moments,
    .resample = resample,
    .advance_cells = advance_cells,
    .dot_rows = dot_rows,
    .weigh_rows = weigh_rows,
    .strided_product = strided_product,
    .shift_or_hide = shift_or_hide,
    .advance_softmax = advance_softmax,
    .finish_softmax = finish_softmax,
    .copy = copy,
    .transpose = transpose,
    .winograd_input = winograd_input,
    .winograd_weights = winograd_weights,
    .winograd_products = winograd_products,
    .winograd_output = winograd_output,
    .blocks = {panel_columns, int8_block_kernels, quantize_row, multiply_row, widen_blocks},
    .image = {.recolor = recolor,
              .weigh = weigh,
              .fixed_down = fixed_down,
              .fixed_across = fixed_across,
              .whole_across = whole_across,
              .extreme = extreme,
              .median = median,
              .widen = widen_row,
              .narrow = narrow_row,
              .normalise = normalise_row,
              .taps = row_taps,
              .warp = warp,
              .gradient = gradient,
              .peaks = peaks,
              .accumulate = accumulate,
              .running_sums = running_sums},
};

}  // namespace tandem::cpu::TANDEM_ISA
