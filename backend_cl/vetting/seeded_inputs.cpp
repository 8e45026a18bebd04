#include "vetting/seeded_inputs.hpp"

#include <bit>
#include <cmath>
#include <random>

#include "vetting/miniature.hpp"

namespace tandem::opencl {
namespace {

/// How one input's values are drawn.
struct Draw {
    bool is_term = false;
    float scale = 1;
    int integers = 256;          ///< How many different ones there are.
    std::vector<float> cycle{};  ///< If it has any, they repeat these instead.
};

using Draws = std::span<Draw* const>;

void adjust(Draws /*draws*/, TensorTypes /*inputs*/, const auto& /*any other*/) {}

/// The weights are scaled so that sums are near 1, where activations tell them apart.
void adjust_product(Draws draws, TensorTypes inputs, int64_t k) {
    draws[0]->is_term = draws[1]->is_term = true;
    if (is_float(inputs[0].dtype)) {
        draws[1]->scale = std::ldexp(1.0F, -static_cast<int>(std::bit_width<size_t>(k)) / 2);
        return;
    }
    for (Draw* operand : draws.subspan(2)) {
        operand->scale = 0x1p-10F;
    }
}

void adjust(Draws draws, TensorTypes inputs, const MatMul& /*op*/) {
    adjust_product(draws, inputs, inputs[0].shape[-1]);
}

void adjust(Draws draws, TensorTypes inputs, const Conv& op) {
    adjust_product(draws, inputs, gemm_k_of(op.geometry(inputs)));
}

void adjust(Draws draws, TensorTypes /*inputs*/, const BlockMatMul& op) {
    draws[2]->scale = std::ldexp(1.0F, -op.format.bits);
    if (op.has_zeros) {
        draws[3]->integers = 1 << op.format.bits;
    }
}

void adjust(Draws draws, TensorTypes inputs, const Projection& op) {
    for (int i = 0; op.blocks() != nullptr && i < (op.gate ? 2 : 1); ++i) {
        adjust(draws.subspan(i * op.weight_inputs()), inputs, *op.blocks());
    }
}

/// Zero points are whole numbers.
void adjust(Draws draws, TensorTypes /*inputs*/, const Quantize& /*op*/) {
    draws[2]->cycle = {3, 0, 7};
}

void adjust(Draws draws, TensorTypes /*inputs*/, const Reduce& /*op*/) { draws[0]->is_term = true; }
void adjust(Draws draws, TensorTypes /*inputs*/, const Scan& /*op*/) { draws[0]->is_term = true; }

/// A KV cache is a quarter full, and is written at its start.
void adjust(Draws draws, TensorTypes inputs, const Attention& op) {
    if (op.has_lengths) {
        const AttentionGeometry g = op.geometry(inputs);
        draws.back()->cycle = {static_cast<float>(std::max(g.queries, g.keys / 4))};
    }
}

void adjust(Draws draws, TensorTypes /*inputs*/, const UpdateRows& /*op*/) {
    draws[2]->cycle = {0};
}

/// With small weights, the state forgets its rounding errors.
void adjust(Draws draws, TensorTypes inputs, const Recurrent& /*op*/) {
    const RecurrentGeometry g = Recurrent::geometry(inputs);
    draws[1]->scale = 1 / static_cast<float>(g.hidden);
    draws[3]->cycle = {static_cast<float>(g.steps)};
}

void adjust(Draws draws, TensorTypes /*inputs*/, const RoiAlign& /*op*/) {
    draws[1]->cycle = {0};
    draws[2]->cycle = {0.25, 1, 2, 0.5, 0.5, 1.5, 3, 0.5};
}

std::vector<Draw> draws_for(const Request& request) {
    const Graph steps = steps_of(request);
    const std::vector<NodeId> owners = owners_of(steps);
    std::vector<Draw> draws(steps.nodes.size());
    for (const Node& node : steps.nodes) {
        std::vector<Draw*> own;
        for (const NodeId input : node.inputs) {
            own.push_back(&draws[owners[input]]);
        }
        if (node.op) {
            std::visit([&](const auto& op) { adjust(own, steps.input_types(node), op); }, *node.op);
        }
        // A fused update of a cache adds the last key that attention sees.
        if (node.as<Attention>() != nullptr && !own.back()->cycle.empty()) {
            if (const Node& cache = steps.nodes[node.inputs[1]];
                cache.as<UpdateRows>() != nullptr) {
                draws[owners[cache.inputs[2]]].cycle = {own.back()->cycle[0] - 1};
            }
        }
    }
    draws.resize(steps.input_count);
    draws.resize(request.inputs.size());
    return draws;
}

/// Wide integers are below 8, since they may be indices or zero points.
float drawn(const Draw& draw, DType dtype, int word) {
    if (!is_float(dtype)) {
        const int count = dtype == DType::boolean ? 2 : is_8_bit_integer(dtype) ? draw.integers : 8;
        return static_cast<float>(word % count - (dtype == DType::i8 ? 128 : 0));
    }
    const float eighths = draw.is_term ? static_cast<float>(word / 2 % 8)
                                       : static_cast<float>(word >> 1) * 0x1p-22F * 7;
    return (word % 2 == 0 ? 1 + eighths : -1 - eighths) / 8 * draw.scale;
}

}  // namespace

HostBufferPtr converted(Backend& host, const HostBufferPtr& values, const TensorType& type,
                        DType to) {
    if (to == type.dtype) {
        return values;
    }
    return Constant::derive(host, Cast{to}, {std::make_shared<Constant>(type, values)},
                            {to, type.shape})
        ->values();
}

std::vector<HostBufferPtr> seeded_inputs(Backend& host, const Request& request) {
    constexpr size_t period = 100'003;  // A prime, so that no two rows or tiles are alike.
    std::minstd_rand random;
    std::vector<HostBufferPtr> inputs;
    for (const Draw& draw : draws_for(request)) {
        const TensorType& type = request.inputs[inputs.size()];
        auto buffer = std::make_shared<HostBuffer>(type.shape.count() * sizeof(float));
        const std::span<float> values = floats_of(*buffer);
        for (size_t i = 0; i < values.size(); ++i) {
            values[i] = !draw.cycle.empty() ? draw.cycle[i % draw.cycle.size()]
                        : i >= period ? values[i - period]
                                      : drawn(draw, type.dtype, static_cast<int>(random() >> 8));
        }
        inputs.push_back(converted(host, buffer, {DType::f32, type.shape}, type.dtype));
    }
    return inputs;
}

}  // namespace tandem::opencl
