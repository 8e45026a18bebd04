#include "output_check.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "step_check.hpp"

namespace tandem {
namespace {

double only_value(const Tensor& x) { return cast(x, DType::f64).to_vector<double>()[0]; }

Tensor finite_part(const Tensor& x) { return where(less(abs(x), infinity), x, 0); }

/// The largest finite magnitude. It is never 0, so that distances from zeros can be compared.
double largest_of(const Tensor& x) {
    const double largest = only_value(max(abs(finite_part(widened(x)))));
    return largest > 0 ? largest : std::numeric_limits<float>::min();
}

/// For floats, the largest difference over the largest value. For integers, how many differ.
double distance(const Tensor& actual, const Tensor& reference) {
    if (actual.type() != reference.type()) {
        return endless;
    }
    CheckStep exactly;
    compare(actual, {reference}, exactly);
    if (exactly.passed || !is_float(actual.dtype())) {
        return static_cast<double>(exactly.wrong);
    }
    const double difference = only_value(
        max(where(same_values(actual, reference), 0, abs(widened(actual) - widened(reference)))));
    return std::isnan(difference) ? endless : difference / largest_of(reference);
}

/// tf32 has as many digits as f16.
DType storage_of(Precision precision) {
    return precision == Precision::f16 || precision == Precision::tf32 ? DType::f16
           : precision == Precision::bf16                              ? DType::bf16
                                                                       : DType::f32;
}

/// What any network stays within, for the coarser of two types.
double usual_distance(DType plan, DType output) {
    const double coarsest = std::max(roundoff(plan), roundoff(output));
    return !is_float(output) ? 0 : coarsest > roundoff(DType::f32) ? 20 * coarsest : 1e-4;
}

/// Runs a step as a device that flushes denormals would.
void run_flushing(const Device& cpu, const Step& step, const Arguments& arguments) {
    step.kernel->run(arguments);
    std::vector<Tensor> inputs;
    for (const Place& input : arguments.inputs) {
        inputs.push_back(flushed(read_tensor(input, step.task.inputs[inputs.size()], cpu)));
    }
    arguments.output.buffer->write(
        arguments.output.offset, host_buffer_of(flushed(dispatch(step.task.op, inputs)))->bytes());
}

/// The actual values, with the reference's wherever they are near another right answer.
Tensor unless_near(const Tensor& other, const Tensor& actual, const Tensor& reference,
                   double bound) {
    if (other.type() != actual.type() || reference.type() != actual.type()) {
        return actual;
    }
    if (!is_float(actual.dtype())) {
        return where(equal(actual, other), reference, actual);
    }
    const Tensor gap = abs(widened(flushed(actual)) - widened(other));
    return where(same_values(actual, other) | less_equal(gap, bound * largest_of(other)), reference,
                 actual);
}

/// Runs each step, and then disturbs its result by several times what rounding would.
class Perturber {
public:
    Perturber(Device cpu, DType storage, int run)
        : cpu_(std::move(cpu)), storage_(storage), run_(run) {}

    void operator()(const Step& step, const StepInfo& /*info*/, const Arguments& arguments) {
        step.kernel->run(arguments);
        using Math = OpTraits::Math;
        const OpTraits traits = traits_of(step.task.op);
        const bool rounds = (traits.math != Math::none && traits.math != Math::cast) ||
                            traits.narrowing == OpTraits::Narrowing::with_table;
        const TensorType& type = step.task.output;
        if (!is_float(type.dtype) || !rounds) {
            return;
        }
        const Tensor y = widened(read_tensor(arguments.output, type, cpu_));
        // A sum's error goes with its terms, for which the size of its neighbours stands in.
        Tensor size = finite_part(abs(y));
        size = traits.math >= Math::summation ? size + mean(size) : size;

        const double reach =
            std::max({128 * roundoff(y.dtype()), 4 * roundoff(type.dtype), 4 * roundoff(storage_)});
        const Tensor fractions =
            dispatch(Random{type.shape, false, steps_++}, {scalar_tensor(cpu_, DType::i64, run_)});
        const Tensor perturbed =
            as(y + size * as(fractions * (2 * reach) - reach, y.dtype()), type.dtype);
        arguments.output.buffer->write(arguments.output.offset, host_buffer_of(perturbed)->bytes());
    }

private:
    Device cpu_;
    DType storage_;
    int run_;
    int64_t steps_ = 0;
};

/// Widens a failing output's bound to what a disturbed run did. Where that made or unmade a NaN or
/// an infinity, the element cannot be judged, but the others still are.
void allow_for(Tensor perturbed, const Tensor& reference, Tensor& actual, CheckStep& step) {
    if (is_float(reference.dtype()) && perturbed.type() == reference.type() &&
        actual.type() == reference.type()) {
        const Tensor steady = same_values(perturbed, reference) |
                              (less(abs(perturbed), infinity) & less(abs(reference), infinity));
        perturbed = where(steady, perturbed, reference);
        step.inconclusive =
            step.inconclusive ||
            only_value(max(cast(~steady & ~same_values(actual, reference), DType::u8))) > 0;
        actual = where(steady, actual, reference);
        step.error = distance(actual, reference);
    }
    step.bound = std::max(step.bound, 4 * distance(perturbed, reference));
}

/// Finds the elements that make an output fail, or else the one nearest to that.
void locate(const Tensor& actual, const Tensor& reference, CheckStep& step) {
    if (actual.type() != reference.type()) {
        return;
    }
    Estimate expected{reference};
    if (is_float(actual.dtype()) && std::isfinite(step.bound)) {
        expected.bound = Tensor::full(actual.device(), {widened(actual.dtype()), actual.shape()},
                                      step.bound * largest_of(reference));
    }
    CheckStep found;
    compare(actual, expected, found);
    step.worst = found.worst;
    step.wrong = step.passed ? 0 : found.wrong;
    step.map = step.passed ? ErrorMap{} : found.map;
}

}  // namespace

std::vector<CheckStep> check_outputs(const Internals::PlanState& plan,
                                     const std::vector<Tensor>& inputs,
                                     const std::vector<Tensor>& outputs,
                                     const CheckOptions& options, Coverage* coverage,
                                     const std::function<void(std::vector<Tensor>&)>& cut) {
    constexpr int most_perturbed_runs = 16;
    const Device& cpu = plan.target.cpu;
    const DType storage = storage_of(plan.target.options.precision);
    const bool overridden = options.rtol || options.atol;
    Internals::PlanState plain(plan.model, {cpu, cpu, {.optimize = false}, false});
    const auto run_plain = [&](RunSettings settings) {
        settings.options = &fixed_seed;
        std::vector<Tensor> results = plain.run(inputs, settings);
        if (cut) {
            cut(results);
        }
        return results;
    };
    const std::vector<Tensor> references = run_plain({.coverage = coverage});

    std::vector<CheckStep> steps;
    std::vector<Tensor> actual;
    for (size_t i = 0; i < outputs.size(); ++i) {
        actual.push_back(outputs[i].to(cpu));
        const Tensor& reference = references[i];
        CheckStep& step =
            steps.emplace_back(CheckStep{.name = plan.model.outputs()[i].name,
                                         .error = distance(actual[i], reference),
                                         .bound = usual_distance(storage, reference.dtype()),
                                         .kind = CheckStep::Kind::output,
                                         .info = {.output = outputs[i].type()}});
        if (overridden && is_float(reference.dtype())) {
            step.bound =
                options.rtol.value_or(0) + options.atol.value_or(0) / largest_of(reference);
        }
    }

    const auto fails = [](const CheckStep& step) { return step.error > step.bound; };
    const auto run_with = [&](const decltype(StepRunner::run)& runner) {
        try {
            return run_plain({.runner = {runner}});
        } catch (const Error& error) {
            // A disturbed float may have become an index or a size that is not valid.
            if (error.code() != ErrorCode::invalid_argument) {
                throw;
            }
            return std::vector<Tensor>();
        }
    };
    if (!is_host(plan.target.device) && std::ranges::any_of(steps, fails)) {
        const std::vector<Tensor> others =
            run_with([&](const Step& step, const StepInfo&, const Arguments& arguments) {
                run_flushing(cpu, step, arguments);
            });
        for (size_t i = 0; i < others.size(); ++i) {
            if (fails(steps[i]) && distance(others[i], references[i]) > steps[i].bound) {
                actual[i] = unless_near(others[i], actual[i], references[i], steps[i].bound);
                steps[i].error = distance(actual[i], references[i]);
            }
        }
    }
    for (int run = 0; !overridden && run < most_perturbed_runs && std::ranges::any_of(steps, fails);
         ++run) {
        const std::vector<Tensor> perturbed = run_with(Perturber(cpu, storage, run));
        for (size_t i = 0; i < perturbed.size(); ++i) {
            if (fails(steps[i])) {
                allow_for(perturbed[i], references[i], actual[i], steps[i]);
            }
        }
    }
    for (size_t i = 0; i < steps.size(); ++i) {
        CheckStep& step = steps[i];
        const Tensor& reference = references[i];
        const double whole =
            is_float(reference.dtype()) ? 1 : static_cast<double>(reference.shape().count());
        step.passed = !fails(step);
        step.inconclusive =
            step.passed && (step.inconclusive || (step.error > 0 && step.bound >= whole));
        locate(actual[i], references[i], steps[i]);
    }
    return steps;
}

}  // namespace tandem
