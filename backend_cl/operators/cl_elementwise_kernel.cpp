#include "operators/cl_elementwise_kernel.hpp"

#include "operators/variants.hpp"

namespace tandem::opencl {
namespace {

constexpr int launch_dimensions = 3;

int64_t slice_size(const Window& window) {
    return window[0].extent() * window[1].extent() * window[2].extent();
}

const char* access_of(const View& input, const View& output) {
    const auto matches = [&](const View& other) {
        return std::equal(input.strides.begin(), input.strides.begin() + launch_dimensions,
                          other.strides.begin());
    };
    return matches(View{}) ? "REPEATED" : matches(output) ? "DENSE" : "STRIDED";
}

CLProgram formula_program(const Request& request) {
    CLProgram program = CLProgram::built_in("elementwise");
    const DType from = request.inputs[0].dtype;
    const DType to = request.output.dtype;
    const bool quantizes = std::holds_alternative<Quantize>(request.op);
    if (quantizes || std::holds_alternative<Cast>(request.op)) {
        program.source.insert(
            0, fmt::format(
                   "#define FORMULA(x, {}) {}\n", quantizes ? "scale, zero" : "unused",
                   cast_expression(
                       from, to, quantizes ? "formula_quantize(x, (float2)(scale, zero))" : "x")));
        return program;
    }
    program.define("FORMULA", fmt::format("formula_{}", name_of(request.op)));
    if (request.own_inputs().size() < 3) {
        define_arithmetic(program, from);
        if (is_16_bit_float(to)) {
            program.define("RESULT", to);
        }
    }
    return program;
}

std::optional<BitwiseOperation> bitwise_operation(const Op& op) {
    if (const auto* unary = std::get_if<Unary>(&op);
        unary && unary->kind == UnaryKind::bitwise_not) {
        return BitwiseOperation::bitwise_not;
    }
    const auto* binary = std::get_if<Binary>(&op);
    if (binary == nullptr || facts_of(binary->kind).domain != Domain::bits) {
        return std::nullopt;
    }
    return binary->kind == BinaryKind::bitwise_and  ? BitwiseOperation::bitwise_and
           : binary->kind == BinaryKind::bitwise_or ? BitwiseOperation::bitwise_or
                                                    : BitwiseOperation::bitwise_xor;
}

}  // namespace

CLElementwiseKernel::CLElementwiseKernel(CLContext& context, const Request& request)
    : CLElementwiseKernel(context, request, formula_program(request)) {}

CLElementwiseKernel::CLElementwiseKernel(CLContext& context, const Request& request,
                                         CLProgram program)
    : CLKernel(context),
      broadcast_(request.own_inputs(), request.output.shape),
      output_type_(request.output.dtype),
      columns_(request.output.shape.rank() > 0 ? request.output.shape[-1] : 1) {
    if (const auto* unary = std::get_if<Unary>(&request.op)) {
        parameters_ = {{unary->alpha, unary->beta}};
    }
    // Code that only moves bits is the same for all types of one size.
    const bool moves_bits =
        std::holds_alternative<Where>(request.op) || bitwise_operation(request.op);
    const int64_t lanes = lanes_for(request);
    bool all_full = true;
    const auto define_tensor = [&](std::string_view name, DType dtype) {
        program.define(fmt::format("{}_T", name), type_name(moves_bits ? bits_type(dtype) : dtype));
        program.define(fmt::format("{}_WORDS", name), word_type(lanes * size_of(dtype)));
    };
    define_tensor("OUT", output_type_);
    for (size_t i = 0; i < request.own_inputs().size(); ++i) {
        const std::string name(1, static_cast<char>('A' + i));
        const DType dtype = input_types_.emplace_back(request.inputs[i].dtype);
        define_tensor(name, dtype);
        program.define(name + "_ACCESS", access_of(broadcast_.input(i), broadcast_.output()));
        all_full = all_full && lanes * size_of(dtype) == 16;
    }
    program.define("INPUTS", input_types_.size());
    program.define("LANES", lanes);
    if (!request.epilogue.empty()) {
        define_epilogue(program, chain_.emplace(request.epilogue), request.inputs, output_type_,
                        lanes > 1 && request.output.shape.count() % 4 == 0);
    }
    program.define("NARROW_PACKETS", all_full && lanes > 4);
    define_index(program, request);
    configure(program, Window::flat(slice_size(broadcast_.window), lanes), name_of(request.op));
}

int64_t CLElementwiseKernel::lanes_for(const Request& request) const {
    size_t widest = size_of(request.output.dtype);
    for (const TensorType& input : request.inputs) {
        widest = std::max(widest, size_of(input.dtype));
    }
    const auto lanes = static_cast<int64_t>(16 / widest);
    const Window& window = broadcast_.window;
    const bool slices_aligned =
        window.rank() <= launch_dimensions || slice_size(window) % lanes == 0;
    const bool splits_rows = columns_ % 4 != 0 && reads_a_row(request.epilogue);
    return slices_aligned && !splits_rows ? lanes : 1;
}

int CLElementwiseKernel::launches() const {
    return static_cast<int>(broadcast_.window.steps() / slice_size(broadcast_.window));
}

void CLElementwiseKernel::run(const Window& window, const CLQueue& queue,
                              const Arguments& arguments) const {
    broadcast_.window.for_each_slice(launch_dimensions, [&](const Window& slice) {
        const cl_long4 extents{{slice[0].end, slice[1].end, slice[2].end, slice_size(slice)}};
        ArgumentBinder bind = binder();
        bind(extents, TensorArgument{arguments.output, output_type_, broadcast_.output(), slice});
        for (size_t i = 0; i < input_types_.size(); ++i) {
            bind(TensorArgument{arguments.inputs[i], input_types_[i], broadcast_.input(i), slice});
        }
        if (input_types_.size() == 1) {
            bind(parameters_);
        }
        if (chain_) {
            bind(cl_long2{{broadcast_.output().first(slice), columns_}},
                 EpilogueArguments{*chain_, arguments.inputs});
        }
        enqueue(queue, *this, window);
    });
}

CLBitwiseKernel::CLBitwiseKernel(CLContext& context, const Request& request,
                                 BitwiseOperation operation)
    : CLElementwiseKernel(context, request, program_for(request, operation)) {}

CLProgram CLBitwiseKernel::program_for(const Request& request, BitwiseOperation operation) {
    constexpr const char* formulas[] = {"formula_bitwise_and", "formula_bitwise_or",
                                        "formula_bitwise_xor", "formula_bitwise_not"};
    const bool logical_not =
        operation == BitwiseOperation::bitwise_not && request.output.dtype == DType::boolean;
    CLProgram program = CLProgram::built_in("elementwise");
    program.define("FORMULA",
                   logical_not ? "formula_logical_not" : formulas[static_cast<int>(operation)]);
    program.define("WORDWISE");
    return program;
}

Variants elementwise_variants(CLContext& context, const Request& request) {
    return {{"elementwise", [&]() -> KernelPtr {
                 if (const auto operation = bitwise_operation(request.op)) {
                     return std::make_unique<CLBitwiseKernel>(context, request, *operation);
                 }
                 return std::make_unique<CLElementwiseKernel>(context, request);
             }}};
}

}  // namespace tandem::opencl
