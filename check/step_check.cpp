#include "step_check.hpp"

#include <cmath>

#include "stopwatch.hpp"

namespace tandem {
namespace {

/// Something else in every element.
Tensor poison_for(const Tensor& expected) {
    if (!is_float(expected.dtype())) {
        return ~expected;
    }
    return where(equal(expected, expected),
                 scalar_tensor(expected.device(), expected.dtype(), std::nan("")), 0);
}

/// The actual values, with the expected ones wherever they are right for a device that flushes
/// denormals.
Tensor as_if_unflushed(const KernelRun& attempt, const Verdict& verdict) {
    const Estimate other = estimate(attempt.request, attempt.inputs, attempt.term_error,
                                    Counted::all_terms, Denormals::flushed);
    const Tensor actual = flushed(as(verdict.actual, other.value.dtype()));
    Tensor right = same_values(actual, other.value);
    if (other.bound) {
        const DType real = other.bound->dtype();
        right = right | less_equal(abs(as(actual, real) - as(other.value, real)), *other.bound);
    }
    return where(right, verdict.expected, verdict.actual);
}

}  // namespace

Tensor same_values(const Tensor& a, const Tensor& b) {
    return equal(a, b) | (not_equal(a, a) & not_equal(b, b));
}

Tensor read_tensor(Place place, const TensorType& type, const Device& cpu) {
    Tensor tensor = allocate_tensor(cpu, type);
    place.buffer->read(place.offset, host_buffer_of(tensor)->bytes());
    return tensor;
}

Verdict judge(const KernelRun& attempt, const CheckOptions& options) {
    const TensorType& type = attempt.request.output;
    const Stopwatch stopwatch;
    const Counted counted =
        has_strict_bound(attempt.request) ? Counted::some_terms : Counted::all_terms;
    Estimate expected = estimate(attempt.request, attempt.inputs, attempt.term_error, counted);
    Verdict verdict{{.cpu_ms = 1e3 * stopwatch.seconds()}, {}, as(expected.value, type.dtype)};
    const bool is_overridden = (options.rtol || options.atol) && is_float(type.dtype);
    if (is_overridden) {
        expected = {expected.value, abs(widened(expected.value)) * options.rtol.value_or(0) +
                                        options.atol.value_or(0)};
    }

    Tensor poison = poison_for(verdict.expected);
    if (attempt.is_in_place) {
        poison = where(same_values(verdict.expected, attempt.inputs[0]), attempt.inputs[0], poison);
    }
    attempt.output.buffer->write(attempt.output.offset, host_buffer_of(poison)->bytes());
    verdict.step.device_ms = 1e3 * attempt.run();
    verdict.actual = read_tensor(attempt.output, type, expected.value.device());
    compare(verdict.actual, expected, verdict.step);
    if (counted == Counted::some_terms && !is_overridden &&
        (!verdict.step.passed || verdict.step.inconclusive)) {
        expected = estimate(attempt.request, attempt.inputs, attempt.term_error);
        compare(verdict.actual, expected, verdict.step);
    }
    if (!verdict.step.passed && traits_of(attempt.request.op).math != OpTraits::Math::none) {
        compare(as_if_unflushed(attempt, verdict), expected, verdict.step);
    }
    return verdict;
}

std::string describe_failure(const CheckStep& step, const Device& device) {
    const StepInfo& info = step.info;
    std::string text;
    const auto line = [&](const char* label, const std::string& value) {
        text += value.empty() ? "" : fmt::format("{:9} {}\n", label, printable(value));
    };
    if (step.inconclusive) {
        line("result", "inconclusive: rounding alone could change it by as much as its values");
    }
    if (step.kind == CheckStep::Kind::output) {
        line("output",
             fmt::format("{} {} differs from the unoptimised model's by {:.3g}, and may by {:.3g}",
                         step.name, info.output, step.error, step.bound));
    } else {
        line("nodes", fmt::format("{}", fmt::join(info.nodes, ", ")));
        line("operators", fmt::format("{} -> {}", fmt::join(info.operators, " + "), info.output));
        line("kernel", info.kernel);
    }
    line("device", fmt::format("{} ({}), driver {}", device.info().id, device.info().name,
                               device.info().driver));
    if (step.wrong > 0) {
        const std::string allowed =
            step.kind == CheckStep::Kind::step
                ? fmt::format(": off by {:.3g}, and may be by {:.3g}", step.error, step.bound)
                : "";
        line("worst", fmt::format("{} is {:.9g}, not {:.9g}{}", step.worst.index, step.worst.actual,
                                  step.worst.expected, allowed));
        line("wrong", fmt::format("{} of {} elements", step.wrong, info.output.shape.count()));
    }
    return text;
}

}  // namespace tandem
