#include <algorithm>
#include <cmath>
#include <limits>

#include "plan_state.hpp"

namespace tandem {
namespace {

/// The largest difference, over the largest finite reference value. It is infinite unless every
/// NaN and infinity matches in place.
double relative_error(const Tensor& actual, const Tensor& reference) {
    const std::vector<double> got = cast(actual, DType::f64).to_vector<double>();
    const std::vector<double> wanted = cast(reference, DType::f64).to_vector<double>();
    double difference = 0;
    double scale = 0;
    for (size_t i = 0; i < got.size(); ++i) {
        if (std::isfinite(got[i]) && std::isfinite(wanted[i])) {
            difference = std::max(difference, std::abs(got[i] - wanted[i]));
            scale = std::max(scale, std::abs(wanted[i]));
        } else if (got[i] != wanted[i] && !(std::isnan(got[i]) && std::isnan(wanted[i]))) {
            return std::numeric_limits<double>::infinity();
        }
    }
    return difference == 0 ? 0 : difference / scale;
}

double differing_elements(const Tensor& actual, const Tensor& reference) {
    const Tensor count = sum(cast(not_equal(actual, reference), DType::i64));
    return static_cast<double>(count.to_vector<int64_t>()[0]);
}

/// A difference of one step in the last place must pass.
double bound_for(DType dtype) {
    return dtype == DType::bf16  ? 0x1p-7
           : dtype == DType::f16 ? 0x1p-10
           : is_float(dtype)     ? 1e-4
                                 : 0;
}

}  // namespace

CheckReport check(const Plan& plan, const std::vector<Tensor>& inputs) {
    const Model& model = Internals::of(plan).model;
    const Device cpu = cpu_beside(plan.device());
    const std::vector<Tensor> outputs = plan.run(inputs);
    const std::vector<Tensor> references = model.compile(cpu, {.optimize = false}).run(inputs);

    CheckReport report{.passed = true};
    for (size_t i = 0; i < outputs.size(); ++i) {
        const Tensor actual = outputs[i].to(cpu);
        const double error = is_float(actual.dtype()) ? relative_error(actual, references[i])
                                                      : differing_elements(actual, references[i]);
        const double bound = bound_for(actual.dtype());
        report.steps.push_back({model.outputs()[i].name, error <= bound, error, bound});
        if (report.passed && !report.steps.back().passed) {
            report.passed = false;
            report.first_failure = report.steps.back().name;
        }
    }
    return report;
}

}  // namespace tandem
