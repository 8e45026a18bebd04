// Elementwise operators, which carry an error forward and add their own.
#include "error_bounds.hpp"
#include "widen.hpp"

namespace tandem {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

/// The units in the last place by which the two backends may differ: OpenCL's limit and the CPU's.
int ulps_of(UnaryKind kind) {
    using enum UnaryKind;
    switch (kind) {
    case negative:
    case abs:
    case sign:
    case relu:
    case bitwise_not:
    case clip:
    case floor:
    case ceil:
    case round:
    case value_above:
    case value_not_above:
    case keep_above:
    case keep_not_above:
        return 0;
    case leaky_relu:
    case hard_sigmoid:
    case hard_swish:
        return 2;
    case sqrt:
        return 4;
    case erf:
    case gelu:
    case gelu_tanh:
    case sigmoid:
    case silu:
    case softplus:
    case elu:
        return 20;
    default:
        return 8;
    }
}

int ulps_of(BinaryKind kind) {
    return kind == BinaryKind::divide ? 4 : kind == BinaryKind::power ? 20 : 0;
}

void add_to_bound(Estimate& estimate, const Tensor& more) {
    estimate.bound = estimate.bound ? *estimate.bound + more : more;
}

void add_rounding(Estimate& estimate, const Tensor& magnitude, int ulps) {
    if (ulps > 0) {
        const double share = 2 * ulps * roundoff(magnitude.dtype());
        estimate.bound =
            estimate.bound ? plus_share(*estimate.bound, magnitude, share) : abs(magnitude) * share;
    }
}

/// Any function, by trying both ends of the argument's interval. So a near-tie may go either way.
Estimate through(const Function& function, const Estimate& x) {
    Estimate y{function(x.value), {}, x.undecided};
    if (!x.bound) {
        return y;
    }
    const DType real = x.value.dtype();
    const Tensor middle = as(y.value, real);
    const Tensor radius =
        where(less(abs(x.value), infinity), *x.bound + abs(x.value) * (2 * roundoff(real)), 0);
    for (const Tensor& end : {x.value - radius, x.value + radius}) {
        const Tensor other = as(function(end), real);
        const Tensor same =
            equal(other, middle) | (not_equal(other, other) & not_equal(middle, middle));
        const Tensor change = where(same, 0, abs(other - middle));
        const Tensor wild = ~less(change, infinity);
        y.bound = y.bound ? maximum(*y.bound, change) : change;
        y.undecided = y.undecided ? *y.undecided | wild : wild;
    }
    return y;
}

Estimate after_unary(const Unary& op, const Estimate& x) {
    using enum UnaryKind;
    const Function function = [&](const Tensor& value) { return dispatch(op, {value}); };
    if (op.kind == relu || op.kind == clip || op.kind == negative || op.kind == abs ||
        !is_float(x.value.dtype())) {
        return {function(x.value), x.bound, x.undecided};
    }
    Estimate y = through(function, x);
    if (op.kind == tan && x.bound) {
        y.bound = where(greater(*x.bound * (1 + tandem::abs(y.value)), 0.5), infinity, *y.bound);
    }
    // These end in a sum that can cancel, so their error goes with the argument.
    const bool gated = op.kind == gelu || op.kind == gelu_tanh || op.kind == hard_swish;
    add_rounding(y,
                 gated                     ? x.value
                 : op.kind == hard_sigmoid ? y.value + 1
                                           : y.value,
                 ulps_of(op.kind));
    if (ulps_of(op.kind) > 0) {
        add_to_bound(
            y, (minimum(tandem::abs(x.value), 1e6) + 1) * (4 * least_normal(x.value.dtype())));
    }
    return y;
}

Estimate after_binary(BinaryKind kind, const Estimate& x, const Tensor& operand,
                      bool operand_first) {
    using enum BinaryKind;
    const Function function = [&](const Tensor& value) {
        return operand_first ? dispatch(Binary{kind}, {operand, value})
                             : dispatch(Binary{kind}, {value, operand});
    };
    const bool simple = kind == add || kind == subtract || kind == minimum || kind == maximum ||
                        kind == multiply || facts_of(kind).domain == Domain::pixels;
    Estimate y = simple ? Estimate{function(x.value), x.bound, x.undecided} : through(function, x);
    if (!is_float(y.value.dtype())) {
        return y;
    }
    if (x.bound && kind == multiply) {
        y.bound = *x.bound * abs(operand);
    } else if (x.bound && !simple && (operand_first || kind == power)) {
        // Across zero there may be a pole, and the remainder by an inexact number is anything.
        const Tensor near_pole = tandem::less_equal(abs(x.value), *x.bound) |
                                 Tensor::full(operand.device(), {DType::boolean}, kind == fmod);
        y.undecided = *y.undecided | near_pole;
    }
    // Equal operands give equal results in IEEE arithmetic, and unequal ones may round apart.
    add_rounding(y, y.value, std::max(ulps_of(kind), x.bound ? 1 : 0));
    return y;
}

Estimate after_quantize(DType to, Estimate x, const Tensor& scale, const Tensor& zero) {
    add_rounding(x, x.value, ulps_of(BinaryKind::divide));
    return through(
        [&](const Tensor& value) { return dispatch(Quantize{to}, {value, scale, zero}); }, x);
}

/// A pass may have left an operand in the shape of a reshape that it fused across.
Tensor operand_of(const Combine& step, const std::vector<Tensor>& inputs, const Shape& output) {
    return step.shape_kind == OperandShape::whole ? reshape(inputs[step.input], output)
                                                  : flattened(inputs[step.input]);
}

Estimate after(const EpilogueStep& step, const Estimate& x, const std::vector<Tensor>& inputs) {
    const auto scalar = [&](float value) {
        return scalar_tensor(x.value.device(), DType::f32, value);
    };
    const Overloaded apply{[&](const Unary& op) { return after_unary(op, x); },
                           [&](const Combine& op) {
                               return after_binary(op.kind, x,
                                                   operand_of(op, inputs, x.value.shape()),
                                                   op.operand_first);
                           },
                           [&](const Cast& op) { return Estimate{cast(x.value, op.to)}; },
                           [&](const Requantize& op) {
                               return after_quantize(op.to, x, scalar(op.scale), scalar(op.zero));
                           }};
    return std::visit(apply, step);
}

std::vector<Tensor> own_inputs(const Request& request, const std::vector<Tensor>& inputs) {
    return {inputs.begin(), inputs.end() - static_cast<int64_t>(operand_count(request.epilogue))};
}

Estimate of_sums(const Op& op, const std::vector<Tensor>& inputs, double term_error) {
    Estimate result{dispatch(op, inputs)};
    result.bound = bound_of_sums(op, inputs, result.value, term_error);
    return result;
}

/// The second convolution has an error of its own, and adds up those of the first.
Estimate of_pair(const ConvPair& op, const std::vector<Tensor>& inputs) {
    Estimate middle = of_sums(ConvPair::pointwise(), {inputs[0], inputs[1], inputs[2]}, {});
    middle = op.between ? after_unary(*op.between, middle) : middle;
    const auto carried = [&](const Tensor& errors) {
        const Tensor no_bias = Tensor::full(errors.device(), inputs[4].type(), 0);
        return dispatch(op.depthwise, {errors, abs(inputs[3]), no_bias});
    };
    Estimate result = of_sums(op.depthwise, {middle.value, inputs[3], inputs[4]}, {});
    add_to_bound(result, carried(middle.bound.value()));
    if (middle.undecided) {
        result.undecided = greater(carried(cast(*middle.undecided, DType::f32)), 0);
    }
    return result;
}

/// The norm's errors pass through each product, and the gate's through their own.
Estimate of_projection(const Projection& op, const std::vector<Tensor>& inputs, double term_error) {
    const Estimate x =
        op.norm ? of_sums(*op.norm, {inputs[0], inputs[op.norm_input()]}, 0) : Estimate{inputs[0]};
    const auto product = [&](bool of_gate) {
        const std::vector<Tensor> own = op.product_inputs(x.value, inputs, of_gate);
        Estimate result = of_sums(product_of(op), own, term_error);
        if (x.bound) {
            add_to_bound(result, carried_through(product_of(op), own, *x.bound));
        }
        return result;
    };
    Estimate gated = product(false);
    if (!op.gate) {
        return gated;
    }
    const Estimate gate = after_unary(*op.gate, product(true));
    Estimate result = after_binary(BinaryKind::multiply, gate, gated.value, false);
    add_to_bound(result, (abs(gate.value) + gate.bound.value()) * gated.bound.value());
    return result;
}

Estimate before_epilogue(const Op& op, const std::vector<Tensor>& inputs, double term_error,
                         Counted counted) {
    if (counted == Counted::some_terms) {
        const Tensor value = dispatch(op, inputs);
        return {value, strict_bound(op, inputs, value, term_error)};
    }
    if (const auto* unary = std::get_if<Unary>(&op)) {
        return after_unary(*unary, {inputs[0]});
    }
    if (const auto* binary = std::get_if<Binary>(&op)) {
        return after_binary(binary->kind, {inputs[0]}, inputs[1], false);
    }
    if (const auto* quantize = std::get_if<Quantize>(&op)) {
        return after_quantize(quantize->to, {inputs[0]}, inputs[1], inputs[2]);
    }
    if (const auto* projection = std::get_if<Projection>(&op)) {
        return of_projection(*projection, inputs, term_error);
    }
    const auto* pair = std::get_if<ConvPair>(&op);
    return pair != nullptr ? of_pair(*pair, inputs) : of_sums(op, inputs, term_error);
}

}  // namespace

Tensor plus_share(const Tensor& bound, const Tensor& x, double factor) {
    const std::optional<OperandShape> shape_kind = operand_shape_of(bound.shape(), x.shape());
    if (x.dtype() != DType::f32 || !shape_kind || x.shape().count() == 0) {
        return bound + abs(x) * factor;
    }
    const Op op = Unary{UnaryKind::abs};
    const Tensor scalar = scalar_tensor(x.device(), DType::f32, factor);
    const std::array types{x.type(), scalar.type(), bound.type()};
    const std::array buffers{usable_buffer(x), usable_buffer(scalar), usable_buffer(bound)};
    const Epilogue steps{Combine{BinaryKind::multiply, 1, OperandShape::scalar},
                         Combine{BinaryKind::add, 2, *shape_kind}};
    Tensor sum = allocate_tensor(x.device(), x.type());
    Backend& cpu = backend_of(x.device());
    cpu.run_once(
        *cpu.prepare({op, types, x.type(), steps}),
        std::array{Place{buffers[0].get()}, Place{buffers[1].get()}, Place{buffers[2].get()}},
        {buffer_of(sum).get()});
    return sum;
}

Tensor flushed(const Tensor& x) {
    const bool flushes = x.dtype() == DType::f32 || x.dtype() == DType::bf16;
    return flushes ? where(less(abs(x), least_normal(DType::f32)), x * 0, x) : x;
}

Estimate estimate(const Request& request, std::vector<Tensor> inputs, double term_error,
                  Counted counted, Denormals denormals) {
    const auto as_held = [&](const Tensor& x) {
        return denormals == Denormals::flushed ? flushed(x) : x;
    };
    for (Tensor& input : inputs) {
        input = as_held(computes_in_16_bits(request) ? widened(input) : input);
    }
    Estimate result = before_epilogue(request.op, own_inputs(request, inputs), term_error, counted);
    result.value = as_held(result.value);
    for (const EpilogueStep& step : request.epilogue) {
        result = after(step, result, inputs);
        result.value = as_held(result.value);
    }

    const DType stored = request.output.dtype;
    if (result.value.dtype() != stored && !result.bound) {
        result.value = cast(result.value, stored);
    } else if (result.value.dtype() != stored) {
        const double least_step = stored == DType::f16 ? 0x1p-25 : 0;
        result.bound =
            *result.bound + ((abs(result.value) + *result.bound) * roundoff(stored) + least_step);
    }
    return result;
}

Tensor evaluate_in_f32(const Request& request, std::vector<Tensor> inputs) {
    for (Tensor& input : inputs) {
        input = widened(input);
    }
    if (const auto* conversion = std::get_if<Cast>(&request.op)) {
        return as(inputs[0], widened(conversion->to));
    }
    Tensor value = dispatch(request.op, own_inputs(request, inputs));
    for (const EpilogueStep& step : request.epilogue) {
        value = after(step, {value}, inputs).value;
    }
    return value;
}

}  // namespace tandem
