#include "step_check.hpp"

namespace tandem {

void run_checked(const Request& request, std::span<const Tensor> inputs,
                 std::span<const Place> places, const Tensor& output) {
    const Device& device = output.device();
    const KernelPtr kernel = backend_of(device).prepare(request);
    const Place place{buffer_of(output).get()};
    KernelRun attempt{request, {}, place, kernel->term_error(), [&] {
                          backend_of(device).run_once(*kernel, places, place);
                          return 0.0;
                      }};
    for (const Tensor& input : inputs) {
        attempt.inputs.push_back(copy_of(input, cpu_beside(device)));
    }
    CheckStep step = judge(attempt, {}).step;
    if (!step.passed) {
        step.info = {
            .operators = {name_of(request.op)}, .kernel = kernel->name(), .output = request.output};
        fail(ErrorCode::check_failed, "the result is wrong\n{}", describe_failure(step, device));
    }
}

}  // namespace tandem
