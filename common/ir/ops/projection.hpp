// The products of a language model: quantised weights, and what a GPU fuses round them.
#pragma once

#include <optional>
#include <tandem/attributes.hpp>
#include <variant>

#include "ops/elementwise.hpp"
#include "ops/matmul.hpp"
#include "ops/reduce.hpp"

namespace tandem {

/// x [..., K] times the transpose of weights that are quantised in blocks. Inputs: x, and the
/// codes, scales and perhaps zero points of a BlockWeights. Zero points are u8 or f32.
///
/// With int8 activations, a block of x whose largest magnitude is m becomes rint(x (127 / m)) times
/// m / 127. It becomes zeros if m is below `least_quantized`, and NaN if m is not finite.
struct BlockMatMul {
    static constexpr float least_quantized = 0x1p-100F;

    BlockFormat format;
    bool has_zeros = false;

    static const char* name() { return "block_matmul"; }
    TensorType infer(TensorTypes inputs) const;
    /// The value of each code, less the default zero point if there are no others.
    std::vector<float> code_values() const;
    bool operator==(const BlockMatMul&) const = default;
};

/// A product by a constant matrix, with its neighbours: gate(n G) * (n W), where n is the RMS norm
/// of x. Inputs: x, W as the product takes it, then G if there is a gate, and last the norm's
/// scale.
struct Projection {
    std::variant<MatMul, BlockMatMul> product;
    std::optional<Norm> norm{};
    std::optional<Unary> gate{};

    static const char* name() { return "projection"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Projection&) const = default;

    const BlockMatMul* blocks() const { return std::get_if<BlockMatMul>(&product); }
    /// How many inputs make up W, or G.
    size_t weight_inputs() const { return blocks() == nullptr ? 1 : blocks()->has_zeros ? 3 : 2; }
    size_t norm_input() const { return 1 + weight_inputs() * (gate ? 2 : 1); }

    /// The inputs of the product by W, or by G, from those of the whole.
    template <class Input>
    std::vector<Input> product_inputs(const Input& x, const std::vector<Input>& all,
                                      bool of_gate = false) const {
        std::vector<Input> inputs{x};
        const auto first = all.begin() + static_cast<int64_t>(1 + (of_gate ? weight_inputs() : 0));
        inputs.insert(inputs.end(), first, first + static_cast<int64_t>(weight_inputs()));
        return inputs;
    }
};

}  // namespace tandem
