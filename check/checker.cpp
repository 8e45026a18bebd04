#include "checker.hpp"

#include <utility>

#include "onnx/reproducer.hpp"

namespace tandem {

Checker::Checker(const Target& target, const CheckOptions& options, CheckReport& report)
    : target_(target),
      options_(options),
      report_(report),
      timer_(backend_of(target.device).make_timer()) {
    if (target.options.precision == Precision::f16 || target.options.precision == Precision::bf16) {
        shadow_.emplace();
    }
}

void Checker::take(const Step& step, const StepInfo& info, const Arguments& arguments) {
    const std::vector<Tensor> inputs = inputs_of(step.task, arguments);
    const auto run = [&] {
        poison(arguments.workspace, step.kernel->workspace_bytes());
        return timer_->seconds_of(*step.kernel, arguments);
    };
    const std::string name =
        info.name.empty() ? fmt::format("step {}", report_.steps.size() + 1) : info.name;
    const Launch launch{name, run, step.kernel->term_error()};
    CheckStep result = in_context(node_context(info.name), [&] {
        if (std::holds_alternative<Fused>(step.task.op)) {
            return judge_fused(step.task, arguments, inputs, launch);
        }
        if (info.fallback_reason.empty()) {
            return judge_step(step.task, arguments, inputs, launch).step;
        }
        Verdict verdict{
            {.passed = true, .kind = CheckStep::Kind::unchecked, .cpu_ms = 1e3 * run()}};
        verdict.actual = read_tensor(arguments.output, info.output, target_.cpu);
        follow(step.task, arguments, inputs, name, verdict);
        return verdict.step;
    });
    result.name = name;
    result.info = info;
    report_.steps.push_back(std::move(result));
}

void Checker::take_once(const Step& step, const StepInfo& info, const Arguments& arguments) {
    take(step, info, arguments);
    const size_t number = numbers.next(info);
    if (number + 1 == report_.steps.size()) {
        return;
    }
    CheckStep& kept = report_.steps[number];
    CheckStep& latest = report_.steps.back();
    latest.name = kept.name;
    latest.info.runs = ++kept.info.runs;
    if (is_worse(latest, kept)) {
        kept = std::move(latest);
    }
    report_.steps.pop_back();
}

void Checker::compare_linked(const Tensor& alone, const Tensor& linked) {
    if (!linked_ || linked_->passed) {
        linked_ = {.name = "linked launches",
                   .info = {.operators = {"all the steps"},
                            .kernel = "linked launches",
                            .output = linked.type()}};
        compare(linked.to(target_.cpu), {alone.to(target_.cpu)}, *linked_);
    }
}

void Checker::report_linked() {
    if (linked_) {
        report_.steps.push_back(*std::exchange(linked_, std::nullopt));
    }
}

bool Checker::is_worse(const CheckStep& step, const CheckStep& other) {
    const auto badness = [](const CheckStep& each) {
        return std::tuple(!each.passed, each.inconclusive,
                          each.bound > 0 ? each.error / each.bound : 0);
    };
    return !other.failed() && badness(step) > badness(other);
}

Verdict Checker::judge_step(const Task& task, const Arguments& arguments,
                            const std::vector<Tensor>& inputs, const Launch& launch) {
    Verdict verdict = judge({task.request(), inputs, arguments.output, launch.term_error,
                             launch.run, arguments.output == arguments.inputs[0]},
                            options_);
    if (!verdict.step.passed) {
        verdict.actual = verdict.expected;
        arguments.output.buffer->write(arguments.output.offset,
                                       host_buffer_of(verdict.expected)->bytes());
        write_reproducer(task, inputs, verdict.expected);
    }
    follow(task, arguments, inputs, launch.name, verdict);
    return verdict;
}

void Checker::follow(const Task& task, const Arguments& arguments,
                     const std::vector<Tensor>& inputs, const std::string& name, Verdict& verdict) {
    if (shadow_) {
        const Shadow::Loss loss = shadow_->follow(task, arguments, inputs, verdict.actual);
        verdict.step.drift = loss.drift;
        if (loss.overflows && !report_.first_overflow) {
            report_.first_overflow = name;
        }
    }
}

std::vector<Tensor> Checker::inputs_of(const Task& task, const Arguments& arguments) const {
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < task.inputs.size(); ++i) {
        inputs.push_back(
            task.constants[i]
                ? Internals::tensor({task.inputs[i], target_.cpu,
                                     task.constants[i]->briefly_on(backend_of(target_.cpu))})
                : read_tensor(arguments.inputs[i], task.inputs[i], target_.cpu));
    }
    return inputs;
}

void Checker::poison(Place workspace, size_t bytes) {
    poison_.resize(std::max(poison_.size(), bytes), std::byte{0xff});
    if (bytes > 0) {
        workspace.buffer->write(workspace.offset, std::span(poison_).first(bytes));
    }
}

void Checker::write_reproducer(const Task& task, const std::vector<Tensor>& inputs,
                               const Tensor& expected) {
    if (options_.reproducer.empty() || report_.reproducer || report_.reproducer_error) {
        return;
    }
    try {
        onnx::export_step(task.request(), inputs, expected, options_.reproducer);
        report_.reproducer = options_.reproducer;
    } catch (const Error& error) {
        report_.reproducer_error = error.what();
    }
}

}  // namespace tandem
