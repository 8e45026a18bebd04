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

nb::dict checked(const CompiledPlan& plan, const nb::tuple& by_place, const nb::dict& by_name,
                 std::optional<double> rtol, std::optional<double> atol,
                 const std::optional<std::filesystem::path>& reproducer) {
    const std::vector<Tensor> inputs = to_inputs(plan.model, by_place, by_name);
    const CheckReport report =
        unlocked([&] { return check(plan.plan, inputs, {rtol, atol, reproducer.value_or("")}); });
    nb::list steps;
    for (const CheckStep& step : report.steps) {
        steps.append(fields_of(step, plan.plan.device()));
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

}  // namespace

void bind_check(nb::module_& module) {
    module.def("_check", checked, "plan"_a, "inputs"_a, "named"_a, "rtol"_a.none(), "atol"_a.none(),
               "reproducer"_a.none());
}

}  // namespace tandem::python
