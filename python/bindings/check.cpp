// The cross-check. tandem/_check.py makes a report of these fields.
#include <nanobind/stl/filesystem.h>

#include "bindings.hpp"

namespace tandem::python {
namespace {

nb::dict fields_of(const CheckStep& step, const Device& device) {
    constexpr const char* kinds[] = {"step", "unchecked", "output"};
    nb::dict fields;
    fields["name"] = step.name;
    fields["kind"] = kinds[static_cast<int>(step.kind)];
    fields["passed"] = step.passed;
    fields["error"] = step.error;
    fields["bound"] = step.bound;
    fields["wrong"] = step.wrong;
    fields["nodes"] = step.info.nodes;
    fields["operators"] = step.info.operators;
    fields["kernel"] = step.info.kernel;
    fields["fallback_reason"] = step.info.fallback_reason;
    fields["device_ms"] = step.device_ms;
    fields["cpu_ms"] = step.cpu_ms;
    fields["drift"] = step.drift;
    fields["failure"] = step.failed() ? describe_failure(step, device) : "";
    fields["inconclusive"] = step.inconclusive;
    return fields;
}

nb::dict fields_of(const CheckReport& report, const Device& device) {
    nb::list steps;
    for (const CheckStep& step : report.steps) {
        steps.append(fields_of(step, device));
    }
    nb::dict fields;
    fields["passed"] = report.passed;
    fields["steps"] = steps;
    fields["first_failure"] = report.first_failure;
    fields["first_overflow"] = report.first_overflow;
    fields["reproducer"] = report.reproducer;
    fields["reproducer_error"] = report.reproducer_error;
    return fields;
}

using Tolerance = std::optional<double>;
using Folder = std::optional<std::filesystem::path>;

nb::dict checked(const CompiledPlan& plan, const nb::tuple& by_place, const nb::dict& by_name,
                 Tolerance rtol, Tolerance atol, const Folder& reproducer) {
    const std::vector<Tensor> inputs = to_inputs(plan.model, by_place, by_name);
    const CheckOptions options{rtol, atol, reproducer.value_or("")};
    return fields_of(unlocked([&] { return check(plan.plan, inputs, options); }),
                     plan.plan.device());
}

nb::dict checked_decoder(const BoundDecoder& own, const Integers& prompt, std::int64_t new_tokens,
                         Tolerance rtol, Tolerance atol, const Folder& reproducer) {
    const CheckOptions options{rtol, atol, reproducer.value_or("")};
    return fields_of(unlocked([&] { return check(own.decoder, prompt, new_tokens, options); }),
                     own.device.device);
}

}  // namespace

void bind_check(nb::module_& module) {
    module.def("_check", checked, "plan"_a, "inputs"_a, "named"_a, "rtol"_a.none(), "atol"_a.none(),
               "reproducer"_a.none());
    module.def("_check_decoder", checked_decoder, "decoder"_a, "prompt"_a, "new_tokens"_a,
               "rtol"_a.none(), "atol"_a.none(), "reproducer"_a.none());
}

}  // namespace tandem::python
