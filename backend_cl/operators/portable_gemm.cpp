// The forms of kernels/gemm.cl.
#include "operators/extensions.hpp"
#include "operators/probe.hpp"
#include "operators/tiled_gemm.hpp"

namespace tandem::opencl {
namespace {

/// Packed products need a longer slice to pay.
constexpr int packed_k = 16;

GemmForm plain_form(const CLContext& context, bool in_half = false, bool by_dots = false) {
    return {.define = [=, &context](CLProgram& program, const GemmProblem& problem,
                                    const GemmTile& tile) {
        if (tile.local_bytes() > context.options.local_bytes) {
            fail(ErrorCode::unsupported, "a GEMM tile does not fit the device's local memory");
        }
        program.define("A_ALIGNED", problem.a_aligned(4)).define("B_ALIGNED", problem.b_aligned(4));
        program.define("B_TRANSPOSED", problem.b_transposed);
        program.define("HALF_PRODUCTS", in_half).define("DOT_PRODUCTS", by_dots);
        if ((in_half || by_dots) && context.options.has_dpas() && tile.item_m * tile.item_n >= 32) {
            program.define("LARGE_GRF", 1);
        }
        if (by_dots) {
            use_newest_language(context.options, program);
        }
    }};
}

/// The products are subnormal halves, which a device is free to flush.
bool probe_halves(CLContext& context, const GemmTile& tile) {
    constexpr int64_t side = 36;
    const Op op = MatMul{};
    const std::vector<TensorType> inputs(2, {DType::f16, {side, side}});
    const auto value = [](size_t tensor, int64_t i) {
        return (scattered(i + static_cast<int64_t>(tensor)) - 2) * 0x1p-12;
    };
    const auto elements = [&](size_t tensor, int64_t i) {
        double sum = 0;
        for (int64_t k = 0; tensor == 2 && k < side; ++k) {
            sum += value(0, i / side * side + k) * value(1, k * side + i % side);
        }
        return tensor == 2 ? sum : value(tensor, i);
    };
    const Request request{op, inputs, inputs[0]};
    const Variant variant =
        tiled_variant(context, request, matmul_problem(request), tile, plain_form(context, true));
    return gives(context.backend, *variant.build(), request, elements);
}

/// Products of f16 in half, and of bytes by dot products.
Variants packed_variants(CLContext& context, const Request& request, const GemmProblem& problem) {
    const DType dtype = request.inputs[0].dtype;
    const bool in_half = dtype == DType::f16 && request.allows_coarse_products &&
                         has_half_arithmetic(context.options);
    const bool by_dots = is_integer(dtype) && has_integer_dot_product(context.options);
    if (!in_half && !by_dots) {
        return {};
    }
    GemmForm form = plain_form(context, in_half, by_dots);
    form.label = "packed";
    form.must_win = true;
    if (in_half) {
        form.term_error = packed_k * 0x1p-11;
        form.vouch = [&context](const GemmTile& tile) {
            context.verdicts.require_working("subnormal halves",
                                             [&] { return probe_halves(context, tile); });
        };
    }
    // They need registers beside the accumulators.
    std::vector<GemmTile> tiles = context.tuning.gemm_tiles;
    std::erase_if(tiles, [&](const GemmTile& tile) {
        return tile.item_m * tile.item_n > context.tuning.packed_accumulators;
    });
    for (GemmTile& tile : tiles) {
        tile.k = packed_k;
    }
    return tiled_variants(context, request, problem, tiles, form);
}

}  // namespace

Variants portable_gemm_variants(CLContext& context, const Request& request,
                                const GemmProblem& problem) {
    const GemmForm plain = plain_form(context);
    Variants variants = tiled_variants(context, request, problem, context.tuning.gemm_tiles, plain);
    // For devices whose limits rule out all of those.
    for (const int side : {16, 4}) {
        variants.push_back(tiled_variant(context, request, problem,
                                         {.m = side, .n = side, .k = 4, .item_m = 4, .item_n = 4},
                                         plain));
    }
    // A CPU emulates packed products.
    const Variants packed = packed_variants(context, request, problem);
    const bool pays = context.options.kind != DeviceKind::opencl_cpu;
    variants.insert(pays ? variants.begin() : variants.end(), packed.begin(), packed.end());
    const Variants from_images = image_gemm_variants(context, request, problem);
    variants.insert(variants.begin(), from_images.begin(), from_images.end());
    return variants;
}

}  // namespace tandem::opencl
