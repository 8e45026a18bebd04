#include <algorithm>
#include <numeric>

#include "nvidia/tensor_cores.hpp"
#include "operators/attention_launch.hpp"
#include "operators/probe.hpp"

namespace tandem::opencl::nvidia {
namespace {

KernelPtr build(CLContext& context, const Request& request) {
    const AttentionGeometry g = std::get<Attention>(request.op).geometry(request.inputs);
    const DType dtype = request.output.dtype;
    const auto bytes = static_cast<int64_t>(size_of(dtype));
    const int64_t widest = std::max(g.head_dim, g.value_dim) * bytes;
    CLProgram program = program_for("nvidia_attention", request);
    program.define("PADDED_HEAD", round_up(g.head_dim, 32 / bytes));
    program.define("PADDED_VALUE", round_up(g.value_dim, 16)).define("ELEMENT_BYTES", bytes);
    program.define("PIECE_BYTES", std::gcd(std::gcd(g.head_dim, g.value_dim) * bytes, 16));
    program.define("WEIGHT_SHIFT", dtype == DType::f16 ? 15 : 0);
    program.registers = widest <= 64 && bytes == 2 ? 128 : widest <= 128 ? 168 : 255;
    program.options.insert(fmt::format("-cl-nv-maxrregcount={}", program.registers));
    // In 16 bits, half a unit for the rounding of each weight, and as much for that of their sum.
    return attention_kernel(context, request, program, 64, 128,
                            dtype == DType::f16    ? 0x1.1p-10
                            : dtype == DType::bf16 ? 0x1.1p-7
                                                   : 0x1p-19);
}

/// Each key is one axis, and each query points hard along one. So it gets the mean of those keys'
/// values.
bool probe(CLContext& context, DType dtype, int64_t head_dim) {
    const int64_t tokens = 2 * head_dim + 72;
    const Op op = Attention{1};
    const std::vector<TensorType> inputs(3, {dtype, {1, 1, tokens, head_dim}});
    const Request request{op, inputs, inputs[0]};
    const auto elements = [&](size_t tensor, int64_t i) -> double {
        const int64_t axis = i / head_dim % head_dim;
        if (tensor < 3) {
            return tensor == 2 ? scattered(i) : axis == i % head_dim ? 8 : 0;
        }
        double total = 0;
        for (int64_t key = axis; key < tokens; key += head_dim) {
            total += scattered(key * head_dim + i % head_dim);
        }
        return total / static_cast<double>(ceil_div(tokens - axis, head_dim));
    };
    return gives(context.backend, *build(context, request), request, elements,
                 dtype == DType::f32 ? 1e-5 : 0.03);
}

/// With keys of zeros, the one query gets the mean of the values, from several work-groups.
bool probe_merging(CLContext& context) {
    const int64_t keys = 256;
    const Op op = Attention{1};
    const TensorType cache{DType::f32, {1, 1, keys, 8}};
    const std::vector<TensorType> inputs{{DType::f32, {1, 1, 1, 8}}, cache, cache};
    const Request request{op, inputs, inputs[0]};
    const auto elements = [&](size_t tensor, int64_t i) -> double {
        double total = 0;
        for (int64_t key = 0; tensor == 3 && key < keys; ++key) {
            total += scattered(key * 8 + i);
        }
        return tensor == 2 ? scattered(i) : total / keys;
    };
    return gives(context.backend, *decoding_kernel(context, request, 64, true), request, elements,
                 1e-5);
}

Variant merging_variant(CLContext& context, const Request& request, size_t items) {
    return {fmt::format("merged decoding, {} items", items), [&context, &request, items] {
                context.matrix_unit->require_ordering(context);
                return decoding_kernel(context, request, items, true);
            }};
}

}  // namespace

void TensorCores::require_ordering(CLContext& context) {
    context.verdicts.require_working("merging in the last work-group",
                                     [&] { return probe_merging(context); });
}

Variants TensorCores::decoding_variants(CLContext& context, const Request& request) {
    if (best_ == Instruction::none) {
        return {};
    }
    return {merging_variant(context, request, 256), merging_variant(context, request, 128)};
}

Variants TensorCores::attention_variants(CLContext& context, const Request& request) {
    const DType dtype = request.output.dtype;
    const AttentionGeometry g = std::get<Attention>(request.op).geometry(request.inputs);
    constexpr size_t longest_row = 512;  // In bytes. A longer one does not fit the registers.
    const int64_t head_dim = round_up(std::max(g.head_dim, g.value_dim), 16);
    if (head_dim * size_of(dtype) > longest_row || g.head_dim == 0 ||
        (dtype == DType::f32 && !has_fast_tf32_)) {
        return {};
    }
    return {{"mma", [&context, &request, dtype, head_dim] {
                 context.verdicts.require_working(
                     fmt::format("attention on {} of depth {}", dtype, head_dim),
                     [&] { return probe(context, dtype, head_dim); });
                 return build(context, request);
             }}};
}

}  // namespace tandem::opencl::nvidia
