#include "fusion/expressions.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "operators/definitions.hpp"

namespace tandem::opencl {
namespace {

std::string float_text(float value) {
    return fmt::format("as_float({:#x}u)", std::bit_cast<std::uint32_t>(value));
}

/// An input that is one constant f32.
std::optional<float> number_at(const Request& request, size_t input) {
    const ConstantPtr constant = request.constant(input);
    if (!constant || request.inputs[input].shape.count() != 1) {
        return std::nullopt;
    }
    float number = 0;
    std::memcpy(&number, constant->values()->data(), sizeof(number));
    return number;
}

/// Those that compare or move bits are macros, and serve every type.
template <class Kind>
std::string formula_of(Kind kind, DType dtype) {
    const auto [name, domain] = std::pair(facts_of(kind).name, facts_of(kind).domain);
    if (dtype == DType::boolean && std::is_same_v<Kind, UnaryKind>) {
        return "formula_logical_not";
    }
    return is_float(dtype) || domain == Domain::compared || domain == Domain::bits
               ? fmt::format("formula_{}", name)
               : fmt::format("formula_{}_{}", name, type_name(dtype));
}

std::string applied(const Unary& op, DType dtype, const std::string& x) {
    return fmt::format("{}({}, (float2)({}, {}))", formula_of(op.kind, dtype), x,
                       float_text(op.alpha), float_text(op.beta));
}

std::string applied(BinaryKind kind, DType dtype, const std::string& a, const std::string& b) {
    return fmt::format("{}({}, {})", formula_of(kind, dtype), a, b);
}

}  // namespace

std::string expression_of(const Request& request, const std::vector<std::string>& operands) {
    const DType from = request.inputs[0].dtype;
    const DType to = request.output.dtype;
    const auto in = [&](size_t i) {
        const DType dtype = request.inputs[i].dtype;
        return cast_expression(dtype, widened(dtype), operands[i]);
    };
    if (std::holds_alternative<Where>(request.op)) {
        return fmt::format("formula_where({})", fmt::join(operands, ", "));
    }
    if (std::holds_alternative<Cast>(request.op)) {
        return cast_expression(from, to, operands[0]);
    }
    const Overloaded first{
        [&](const Unary& op) { return applied(op, from, in(0)); },
        [&](const Binary& op) { return applied(op.kind, from, in(0), in(1)); },
        [&](const Quantize&) {
            const float scale = number_at(request, 1).value_or(0);
            return cast_expression(DType::f32, to,
                                   fmt::format("formula_{}({}, (float2)({}, {}))",
                                               quantize_formula(scale, to), in(0), in(1), in(2)));
        },
        [&](const auto&) {
            const float zero = number_at(request, 2).value_or(0.5F);
            const bool is_small =
                is_8_bit_integer(from) && zero == std::round(zero) && std::abs(zero) < 256;
            return fmt::format("formula_dequantize{}({})", is_small ? "_bytes" : "",
                               fmt::join(operands, ", "));
        }};
    std::string value = std::visit(first, request.op);
    for (const EpilogueStep& step : request.epilogue) {
        const auto* combine = std::get_if<Combine>(&step);
        value = combine == nullptr       ? applied(std::get<Unary>(step), to, value)
                : combine->operand_first ? applied(combine->kind, to, in(combine->input), value)
                                         : applied(combine->kind, to, value, in(combine->input));
    }
    return cast_expression(widened(to), to, value);
}

std::string integer_formulas(const Graph& steps) {
    std::set<DType> dtypes;
    for (const Node& node : steps.nodes) {
        if ((node.as<Unary>() != nullptr || node.as<Binary>() != nullptr) &&
            is_integer(node.type.dtype)) {
            dtypes.insert(node.type.dtype);
        }
    }
    std::string source;
    for (const DType dtype : dtypes) {
        source += fmt::format(
            "#undef T\n#undef UNSIGNED_T\n#undef SUFFIX\n#undef TANDEM_FORMULAS_H\n#define T {0}\n"
            "#define UNSIGNED_T {1}\n#define SUFFIX _{0}\n#include \"formulas.h\"\n",
            type_name(dtype), size_of(dtype) == 8 ? "ulong" : "uint");
    }
    return source.empty() ? "" : source + "#undef T\n#undef UNSIGNED_T\n#define T float\n";
}

}  // namespace tandem::opencl
