#include "attention.hpp"

#include "pipeline.hpp"

namespace tandem::cpu {

AttentionKernel::AttentionKernel(const Context& context, const Request& request)
    : isa_(context.isa),
      threads_(context.threads),
      op_(std::get<Attention>(request.op)),
      g_(op_.geometry(request.inputs)),
      shift_(hides() ? isa_.shift_or_hide : isa_.binary(BinaryKind::add, DType::f32)),
      shared_length_(request.inputs.back().shape.count() == 1),
      widen_(is_16_bit_float(request.output.dtype) ? isa_.cast(request.output.dtype, DType::f32)
                                                   : nullptr),
      multiply_(isa_.binary(BinaryKind::multiply, DType::f32)),
      tanh_(isa_.unary(UnaryKind::tanh, DType::f32)) {}

int64_t AttentionKernel::length_of(const Arguments& arguments, int64_t batch) const {
    if (!op_.has_lengths) {
        return g_.keys;
    }
    const int64_t given = address<int64_t>(arguments.inputs.back())[shared_length_ ? 0 : batch];
    return std::clamp<int64_t>(given, 0, g_.keys);
}

AttentionKernel::KeyRange AttentionKernel::reach_of(int64_t query, int64_t length) const {
    if (!op_.causal) {
        return {0, length};
    }
    const int64_t limit = query + std::max(*op_.causal, -g_.queries) + 1 - (g_.keys - length);
    const int64_t end = std::clamp<int64_t>(limit, 0, length);
    return {op_.window && limit > *op_.window ? std::min(limit - *op_.window, end) : 0, end};
}

AttentionKernel::Masks AttentionKernel::masks_of(const Arguments& arguments, int64_t batch,
                                                 int64_t head, int64_t query) const {
    const int64_t at =
        batch % g_.mask_batch * g_.mask.batch + head * g_.mask.head + query * g_.mask.token;
    return {g_.masks > 0 ? address<float>(arguments.inputs[3]) + at : nullptr,
            g_.masks > 1 ? address<std::uint8_t>(arguments.inputs[4]) + at : nullptr};
}

float AttentionKernel::sink_of(const Arguments& arguments, int64_t head) const {
    return op_.has_sinks ? address<float>(arguments.inputs[3 + g_.masks])[head] : -infinity;
}

HeadRows AttentionKernel::rows_of(const Arguments& arguments, size_t input, int64_t batch,
                                  int64_t kv_head, KeyRange keys, float* scratch) const {
    const AttentionGeometry::Strides& strides = input == 1 ? g_.key : g_.value;
    const int64_t length = input == 1 ? g_.head_dim : g_.value_dim;
    const int64_t count = keys.end - keys.first;
    const int64_t at =
        strides.first + batch * strides.batch + kv_head * strides.head + keys.first * strides.token;
    if (!is_narrow()) {
        return {address<float>(arguments.inputs[input]) + at, strides.token, count, length};
    }
    const int64_t run = strides.token == length ? count : 1;
    for (int64_t row = 0; row < count; row += run) {
        const auto* narrow =
            address<std::uint16_t>(arguments.inputs[input]) + at + row * strides.token;
        widen_({1, run * length, {{narrow, 0, false}}, scratch + row * length, 0, 0, 0});
    }
    return {scratch, length, count, length};
}

void AttentionKernel::scale_by(float factor, float* values, int64_t count) const {
    multiply_({1, count, {{values, 0, false}, {&factor, 0, true}}, values, 0, 0, 0});
}

void AttentionKernel::cap(float* scores, int64_t count) const {
    if (op_.soft_cap > 0) {
        scale_by(1 / op_.soft_cap, scores, count);
        tanh_({1, count, {{scores, 0, false}}, scores, 0, 0, 0});
        scale_by(op_.soft_cap, scores, count);
    }
}

void AttentionKernel::mask(float* scores, const Masks& masks, int64_t first, int64_t count) const {
    if (masks.shifts == nullptr) {
        return;
    }
    // A score that its shift replaces becomes 0 first.
    if (masks.kept != nullptr) {
        std::transform(scores, scores + count, masks.kept + first, scores,
                       [](float score, std::uint8_t keep) { return keep != 0 ? score : 0.0F; });
    }
    shift_({1, count, {{scores, 0, false}, {masks.shifts + first, 0, false}}, scores, 0, 0, 0});
}

KernelPtr prepare_op(const Context& context, const Request& request, const Attention& op) {
    const AttentionGeometry g = op.geometry(request.inputs);
    const auto has_pairs = [](const AttentionGeometry::Strides& s) {
        return (s.first | s.batch | s.head | s.token) % 2 == 0;
    };
    if (g.queries > 1 && request.output.dtype == DType::bf16 &&
        context.multiplies_natively(DType::bf16) && g.head_dim % 2 == 0 && has_pairs(g.query) &&
        has_pairs(g.key)) {
        return bf16_attention(context, request);
    }
    KernelPtr kernel =
        g.queries == 1 ? decoding_attention(context, request) : flash_attention(context, request);
    if (request.output.dtype == DType::f32) {
        return kernel;
    }
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots slots = pipeline.inputs();
    slots[0] = pipeline.add(Cast{DType::f32}, {0});
    pipeline.add_output(
        Cast{request.output.dtype},
        {pipeline.add(std::move(kernel), slots, {DType::f32, request.output.shape})});
    return pipeline.finish();
}

}  // namespace tandem::cpu
