#pragma once

#include <limits>
#include <optional>
#include <variant>
#include <vector>

#include "op.hpp"

namespace tandem {

/// How much of a product's output an epilogue's operand covers before it repeats.
enum class OperandShape { scalar, row, whole };

/// Combines the running value with one of the step's inputs.
struct Combine {
    BinaryKind kind;
    size_t input;
    OperandShape shape_kind;
    bool operand_first = false;

    const char* name() const { return facts_of(kind).name; }
    bool operator==(const Combine&) const = default;
};

/// Quantize, with one constant scale and zero point.
struct Requantize {
    DType to;
    float scale;
    float zero;

    static const char* name() { return Quantize::name(); }
    bool operator==(const Requantize&) const = default;
};

using EpilogueStep = std::variant<Unary, Combine, Cast, Requantize>;

/// Elementwise f32 steps that the operators of `takes_epilogue` apply as they store. The result is
/// that of the same operators unfused, but that 16-bit floats are rounded only once. The operands
/// follow the operator's own inputs. After integer accumulators the first step is a Cast to f32,
/// and the last may be a Requantize.
using Epilogue = std::vector<EpilogueStep>;

/// Leaves room for a convolution's bias within OpenCL's smallest limit on arguments.
inline constexpr size_t max_epilogue_steps = 6;

/// A projection has up to eight inputs, and each step of its epilogue may add one.
inline constexpr size_t max_fused_inputs = 8 + max_epilogue_steps;

/// An epilogue as kernels run it. Nearly all are some of a bias, a residual and a clamp, in that
/// order, so one kernel takes those as arguments. Only the rest need code of their own.
struct SplitEpilogue {
    explicit SplitEpilogue(const Epilogue& epilogue);

    std::optional<size_t> bias;  ///< These two are inputs.
    std::optional<size_t> residual;
    float lowest = -std::numeric_limits<float>::infinity();
    float highest = std::numeric_limits<float>::infinity();
    Epilogue rest;  ///< With no Cast.
};

/// How an operand broadcasts to an output, if an epilogue can read it.
std::optional<OperandShape> operand_shape_of(const Shape& operand, const Shape& output);

bool reads_a_row(const Epilogue& epilogue);

/// How many inputs belong to the epilogue.
size_t operand_count(const Epilogue& epilogue);

/// The type of an operator's result after an epilogue. `inputs` has the epilogue's operands too.
TensorType infer(const Op& op, TensorTypes inputs, const Epilogue& epilogue);

/// A convolution's epilogue with the addition of its bias in front.
Epilogue with_bias(Epilogue epilogue, size_t input = 2);

/// The same steps, for when their operands come `count` places later among the inputs.
Epilogue with_operands_moved(Epilogue epilogue, int64_t count);

const char* name_of(const EpilogueStep& step);

}  // namespace tandem
