// Operators whose every output element depends on the same position of broadcast inputs.
#pragma once

#include "ops/domain.hpp"

namespace tandem {

/// The parameters are ONNX's alpha and beta, or clip's lower and upper bounds.
struct Unary {
    UnaryKind kind;
    float alpha = 0;
    float beta = 0;

    const char* name() const { return facts_of(kind).name; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Unary&) const = default;
};

struct Binary {
    BinaryKind kind;

    const char* name() const { return facts_of(kind).name; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Binary&) const = default;
};

/// Inputs: a bool condition, the values where it holds, and the values elsewhere.
struct Where {
    static const char* name() { return "where"; }
    static TensorType infer(TensorTypes inputs);
    bool operator==(const Where&) const = default;
};

struct Cast {
    DType to;

    static const char* name() { return "cast"; }
    TensorType infer(TensorTypes inputs) const { return {to, inputs[0].shape}; }
    bool operator==(const Cast&) const = default;
};

/// round(x / scale) + zero, saturated. Inputs: x, the scale and the zero point, all f32.
struct Quantize {
    DType to;

    static const char* name() { return "quantize"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Quantize&) const = default;
};

/// (x - zero) * scale, in f32. Inputs: integers, and the f32 scale and zero point.
struct Dequantize {
    static const char* name() { return "dequantize"; }
    static TensorType infer(TensorTypes inputs);
    bool operator==(const Dequantize&) const = default;
};

template <class T>
concept Elementwise = one_of<T, Unary, Binary, Where, Cast, Quantize, Dequantize>;

}  // namespace tandem
