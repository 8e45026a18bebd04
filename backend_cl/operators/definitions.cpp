#include "operators/definitions.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tandem::opencl {
namespace {

/// Leaves room for a last work-group's work-items and a last tile's rows past the end.
constexpr int64_t max_int_index = std::numeric_limits<cl_int>::max() - (1 << 20);

std::string extreme_value(DType dtype, bool highest) {
    if (is_float(dtype)) {
        return highest ? "INFINITY" : "-INFINITY";
    }
    if (!is_signed_integer(dtype)) {
        return highest ? "ULONG_MAX" : "0";  // The conversion to T drops the extra bits.
    }
    constexpr const char* names[] = {"CHAR", "SHRT", "INT", "LONG"};
    return fmt::format("{}_{}", names[std::countr_zero(size_of(dtype))], highest ? "MAX" : "MIN");
}

cl_int8 axis_vector(const SlidingAxis& axis, int64_t last) {
    // No position that a kernel works out is larger than this.
    narrow(axis.input + axis.pad_start + axis.pad_end + 4 * axis.stride + 64 * axis.dilation);
    return {{narrow(axis.input), narrow(axis.output), narrow(axis.kernel), narrow(axis.stride),
             narrow(axis.dilation), narrow(axis.pad_start), narrow(axis.pad_end), narrow(last)}};
}

}  // namespace

const char* type_name(DType dtype) {
    constexpr const char* names[] = {"float",  "ushort", "ushort", "double", "uchar",
                                     "char",   "short",  "int",    "long",   "uchar",
                                     "ushort", "uint",   "ulong"};
    return names[static_cast<int>(dtype)];
}

const char* word_type(size_t bytes) {
    constexpr const char* names[] = {"uchar", "ushort", "uint", "uint2", "uint4"};
    return names[std::countr_zero(bytes)];
}

std::string cast_expression(DType from, DType to, const std::string& x) {
    if (from == to) {
        return x;
    }
    const std::string value =
        fmt::format("{}({})", is_16_bit_float(from) ? fmt::format("from_{}", from) : "", x);
    if (is_16_bit_float(to) || (is_8_bit_integer(to) && widened(from) == DType::f32)) {
        return fmt::format("to_{}((float){})", to, value);
    }
    if (to == DType::boolean) {
        return fmt::format("({} != 0)", value);
    }
    return is_float(from) && is_integer(to)
               ? fmt::format("(isnan({0}) ? 0 : convert_{1}_sat({0}))", value, type_name(to))
               : fmt::format("(({}){})", type_name(to), value);
}

const char* quantize_formula(float scale, DType to) {
    const bool is_moderate = std::abs(scale) >= 0x1p-60F && std::abs(scale) <= 0x1p60F;
    return !is_moderate || !is_8_bit_integer(to) ? "quantize"
           : scale == 1                          ? "round_bytes"
                                                 : "quantize_bytes";
}

void define_index(CLProgram& program, int64_t largest) {
    program.define("INDEX", largest <= max_int_index ? "int" : "long");
}

void define_index(CLProgram& program, const Request& request) {
    int64_t largest = request.output.shape.count();
    for (const TensorType& input : request.inputs) {
        largest = std::max(largest, input.shape.count());
    }
    define_index(program, largest);
}

void define_arithmetic(CLProgram& program, DType dtype) {
    if (is_16_bit_float(dtype)) {
        program.define("STORED", dtype);
        return;
    }
    program.define("T", type_name(dtype));
    if (dtype == DType::f64) {
        program.define("DOUBLE");
    }
    if (!is_float(dtype)) {
        program.define("UNSIGNED_T", size_of(dtype) == 8 ? "ulong" : "uint");
    }
}

void define_reduction(CLProgram& program, ReduceKind kind, DType dtype) {
    define_arithmetic(program, dtype);
    if (kind == ReduceKind::min || kind == ReduceKind::max) {
        program.define("FORMULA", kind == ReduceKind::min ? "formula_minimum" : "formula_maximum");
        program.define("IDENTITY", extreme_value(dtype, kind == ReduceKind::min));
    } else {
        program.define("FORMULA", kind == ReduceKind::prod ? "formula_multiply" : "formula_add");
        program.define("IDENTITY", kind == ReduceKind::prod);
    }
}

void define_epilogue(CLProgram& program, const SplitEpilogue& epilogue, TensorTypes inputs,
                     DType output, bool aligned) {
    std::string parameters;
    std::string steps;
    std::string rows;
    for (size_t i = 0; i < epilogue.rest.size(); ++i) {
        const auto* rounding = std::get_if<Requantize>(&epilogue.rest[i]);
        const char* name = rounding != nullptr ? quantize_formula(rounding->scale, rounding->to)
                                               : name_of(epilogue.rest[i]);
        if (const auto* step = std::get_if<Combine>(&epilogue.rest[i])) {
            constexpr const char* shape_kinds[] = {"scalar", "row", "whole"};
            const std::string operand = fmt::format(
                "OPERAND_{}(step{})", shape_kinds[static_cast<int>(step->shape_kind)], i);
            parameters += fmt::format(", BUFFER(step{})", i);
            rows +=
                step->shape_kind == OperandShape::row ? fmt::format(" X(stored_t, step{})", i) : "";
            steps += fmt::format(" BINARY_STEP(formula_{}, {})", name,
                                 step->operand_first ? operand + ", value_" : "value_, " + operand);
        } else {
            parameters += fmt::format(", float2 step{}", i);
            steps += fmt::format(" UNARY_STEP(formula_{}, step{})", name, i);
        }
    }
    program.source.insert(
        0,
        fmt::format("#define STEP_PARAMETERS {}\n#define STEPS{}\n#define FOR_ROW_OPERANDS(X){}\n",
                    parameters, steps, rows));
    program.define("OUTPUT", output).define("OUTPUT_ALIGNED", aligned);
    // Epilogues with no steps of their own share a program. Any other leaves out what it lacks.
    const bool is_shared = epilogue.rest.empty();
    program.define("MAY_ADD_BIAS", epilogue.bias || is_float(inputs[0].dtype) || is_shared);
    program.define("MAY_ADD_RESIDUAL", epilogue.residual || is_shared);
    program.define("MAY_CLAMP",
                   epilogue.lowest != -INFINITY || epilogue.highest != INFINITY || is_shared);
    const DType stored = is_float(output) ? output : DType::f32;
    program.define("STORED", stored)
        .define("BIAS", epilogue.bias ? inputs[*epilogue.bias].dtype : stored);
}

size_t items_for_row(int64_t length, size_t largest_group) {
    return std::min<size_t>(length <= 32     ? 4
                            : length <= 128  ? 8
                            : length <= 256  ? 16
                            : length <= 1024 ? 32
                            : length <= 2048 ? 128
                                             : 256,
                            largest_group);
}

cl_int2 reciprocal_of(int64_t divisor) {
    divisor = std::max(narrow(divisor), 1);
    const int shift = std::bit_width(static_cast<std::uint64_t>(divisor - 1));
    return {{static_cast<cl_int>((((int64_t{1} << shift) - divisor) << 32) / divisor + 1), shift}};
}

cl_int8 reciprocals_of(std::initializer_list<int64_t> divisors) {
    cl_int8 all{};
    cl_int* next = all.s;
    for (const int64_t divisor : divisors) {
        const cl_int2 own = reciprocal_of(divisor);
        next = std::copy_n(own.s, 2, next);
    }
    return all;
}

void EpilogueArguments::bind(ArgumentBinder& binder) const {
    const Overloaded bind_step{
        [&](const Unary& step) { binder(cl_float2{{step.alpha, step.beta}}); },
        [&](const Requantize& step) { binder(cl_float2{{step.scale, step.zero}}); },
        [&](const Combine& step) { binder(inputs[step.input]); }, [](const Cast&) {}};
    binder(epilogue.bias ? inputs[*epilogue.bias] : Place{},
           epilogue.residual ? inputs[*epilogue.residual] : Place{},
           cl_int2{{epilogue.bias ? 1 : 0, epilogue.residual ? 1 : 0}},
           cl_float2{{epilogue.lowest, epilogue.highest}});
    for (const EpilogueStep& step : epilogue.rest) {
        std::visit(bind_step, step);
    }
}

StridedPair::StridedPair(const Window& window, const View& first, const View& second) {
    for (int d = 0; d < Window::dimensions; ++d) {
        extents_.s[d] = window[d].steps();
        first_.s[d] = first.strides[d] * window[d].step;
        second_.s[d] = second.strides[d] * window[d].step;
    }
}

SlidingArguments::SlidingArguments(const SlidingWindow& sliding)
    : SlidingArguments(sliding, sliding.x.output,
                       sliding.input_channels / std::max<int64_t>(sliding.groups, 1)) {}

SlidingArguments::SlidingArguments(const SlidingWindow& sliding, int64_t runs, int64_t packets)
    : sizes_{{narrow(sliding.batch), narrow(sliding.input_channels),
              narrow(sliding.output_channels), narrow(sliding.groups)}},
      y_(axis_vector(sliding.y, runs)),
      x_(axis_vector(sliding.x, packets)),
      reciprocals_(reciprocals_of({sliding.y.output, runs, sliding.x.kernel, packets})) {}

cl_int narrow(int64_t value) {
    if (value > max_int_index) {
        fail(ErrorCode::unsupported, "a size of {} does not fit the OpenCL kernel's 32 bits",
             value);
    }
    return static_cast<cl_int>(value);
}

}  // namespace tandem::opencl
