// Quantised weights meet int8 activations by `dp4a`, and 16-bit floats by `mma.sync`.
#include "operators/projection.hpp"

#include "nvidia/tensor_cores.hpp"
#include "operators/probe.hpp"

namespace tandem::opencl::nvidia {
namespace {

/// Each block of x has 127 in it, so that rounding leaves the others as they are.
bool probe_units(CLContext& context, const BlockFormat& format, const char* instruction) {
    const int bits = format.bits;
    const int64_t n = 12;
    const int64_t k = 96;
    const Op op = BlockMatMul{{.bits = bits, .int8_activations = format.int8_activations}};
    const std::vector<TensorType> inputs{{DType::f32, {1, k}},
                                         {DType::u8, {n, k / 32, int64_t{4} * bits}},
                                         {DType::f32, {n, k / 32}}};
    const TensorType output = infer(op, inputs);
    const Request request{op, inputs, output};
    const auto x = [](int64_t i) { return i % 32 == 5 ? 127 : scattered(i) - 3; };
    const auto byte = [](int64_t i) { return scattered(i) * 41; };
    const auto elements = [&](size_t tensor, int64_t i) -> double {
        if (tensor < inputs.size()) {
            return tensor == 0 ? x(i) : tensor == 1 ? byte(i) : 1;
        }
        int sum = 0;
        for (int64_t term = 0; term < k; ++term) {
            const int64_t bit = (i * k + term) * bits;
            sum += x(term) * ((byte(bit / 8) >> bit % 8) % (1 << bits) - (1 << (bits - 1)));
        }
        return sum;
    };
    return gives(context.backend, *projection_kernel(context, request, {32, 16, 2, instruction}),
                 request, elements, 0.25);
}

}  // namespace

Variants TensorCores::block_gemv_variants(CLContext& context, const Request& request) {
    const BlockMatMul op = std::get<BlockMatMul>(projection_of(request).product);
    const BlockFormat format = op.format;
    const bool suits_mma = format.bits == 4 && format.codebook == Codebook::integers &&
                           is_16_bit_float(request.inputs[0].dtype) &&
                           (!op.has_zeros || request.inputs[3].dtype == DType::u8);
    if (best_ == Instruction::none || format.block_size < 32 ||
        !(format.int8_activations ? format.bits >= 4 : suits_mma)) {
        return {};
    }
    Variants variants;
    for (ProjectionTile tile : projection_tiles(context, request)) {
        tile.instruction = format.int8_activations ? "dp4a" : "mma";
        const auto build = [&context, &request, tile, format] {
            context.verdicts.require_working(
                fmt::format("{} on {} bits", tile.instruction, format.bits),
                [&] { return probe_units(context, format, tile.instruction); });
            return projection_kernel(context, request, tile);
        };
        variants.insert(variants.end(), tile.items >= 32 ? 1 : 0, {tile.name(), build});
    }
    return variants;
}

}  // namespace tandem::opencl::nvidia
