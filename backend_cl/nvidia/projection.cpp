// int8 activations meet quantised weights by `dp4a`.
#include "operators/projection.hpp"

#include "nvidia/tensor_cores.hpp"
#include "operators/probe.hpp"

namespace tandem::opencl::nvidia {
namespace {

/// Each block of x has 127 in it, so that rounding leaves the others as they are.
bool probe_dp4a(CLContext& context, int bits) {
    const int64_t n = 12;
    const int64_t k = 96;
    const Op op = BlockMatMul{{.bits = bits, .int8_activations = true}};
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
    return gives(context.backend, *projection_kernel(context, request, {32, 4, true}), request,
                 elements, 0.25);
}

}  // namespace

Variants TensorCores::int8_gemv_variants(CLContext& context, const Request& request) {
    if (best_ == Instruction::none) {
        return {};
    }
    const int bits = std::get<BlockMatMul>(projection_of(request).product).format.bits;
    Variants variants;
    for (ProjectionTile tile : projection_tiles(context, request)) {
        tile.dp4a = true;
        variants.push_back({tile.name(), [this, &context, &request, tile, bits] {
                                require_working(fmt::format("dp4a on {} bits", bits),
                                                [&] { return probe_dp4a(context, bits); });
                                return projection_kernel(context, request, tile);
                            }});
    }
    return variants;
}

}  // namespace tandem::opencl::nvidia
