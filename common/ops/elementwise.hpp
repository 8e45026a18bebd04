// Operators whose every output element depends on the same position of broadcast inputs.
#pragma once

#include "ops/domain.hpp"
#include "window.hpp"

namespace tandem {

/// The parameters are ONNX's alpha and beta, or clip's lower and upper bounds.
struct Unary {
    UnaryKind kind;
    float alpha = 0;
    float beta = 0;

    const char* name() const { return facts_of(kind).name; }
    TensorType infer(TensorTypes inputs) const;
};

struct Binary {
    BinaryKind kind;

    const char* name() const { return facts_of(kind).name; }
    TensorType infer(TensorTypes inputs) const;
};

/// Inputs: a bool condition, the values where it holds, and the values elsewhere.
struct Where {
    static const char* name() { return "where"; }
    static TensorType infer(TensorTypes inputs);
};

struct Cast {
    DType to;

    static const char* name() { return "cast"; }
    TensorType infer(TensorTypes inputs) const { return {to, inputs[0].shape}; }
};

template <class T>
concept Elementwise = std::is_same_v<T, Unary> || std::is_same_v<T, Binary> ||
                      std::is_same_v<T, Where> || std::is_same_v<T, Cast>;

/// The collapsed positions of an elementwise operator. In dimension 0 every stride is 0 or 1.
struct Broadcast {
    static constexpr size_t max_inputs = 3;

    Broadcast(TensorTypes inputs, const Shape& output);

    const View& output() const { return views[0]; }
    const View& input(size_t index) const { return views[index + 1]; }

    Window window;
    std::array<View, 1 + max_inputs> views;
};

}  // namespace tandem
