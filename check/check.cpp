#include <algorithm>

#include "decoding/decoder_state.hpp"
#include "files.hpp"
#include "onnx/exporter.hpp"
#include "output_check.hpp"
#include "shadow.hpp"
#include "step_check.hpp"
#include "step_numbers.hpp"

namespace tandem {
namespace {

/// Takes a plan's steps as they come, and holds only the tensors of the one at hand.
class Checker {
public:
    Checker(const Target& target, const CheckOptions& options, CheckReport& report)
        : target_(target),
          options_(options),
          report_(report),
          timer_(backend_of(target.device).make_timer()) {
        if (target.options.precision == Precision::f16 ||
            target.options.precision == Precision::bf16) {
            shadow_.emplace();
        }
    }

    void take(const Step& step, const StepInfo& info, const Arguments& arguments) {
        const std::vector<Tensor> inputs = inputs_of(step.task, arguments);
        const auto run = [&] { return timer_->seconds_of(*step.kernel, arguments); };
        Verdict verdict;
        if (info.fallback_reason.empty()) {
            poison(arguments.workspace, step.kernel->workspace_bytes());
            verdict = in_context(node_context(info.name), [&] {
                return judge(
                    {step.task.request(), inputs, arguments.output, step.kernel->term_error(), run,
                     arguments.output == arguments.inputs[0]},
                    options_);
            });
        } else {
            verdict.step = {
                .passed = true, .kind = CheckStep::Kind::unchecked, .cpu_ms = 1e3 * run()};
            verdict.actual = verdict.expected =
                read_tensor(arguments.output, info.output, target_.cpu);
        }
        CheckStep& result = report_.steps.emplace_back(std::move(verdict.step));
        result.name = info.name.empty() ? fmt::format("step {}", report_.steps.size()) : info.name;
        result.info = info;

        if (!result.passed) {
            // Later steps get the right values, so that each failure is its own.
            arguments.output.buffer->write(arguments.output.offset,
                                           host_buffer_of(verdict.expected)->bytes());
            write_reproducer(step.task, inputs, verdict.expected);
        }
        if (shadow_) {
            const Shadow::Loss loss = shadow_->follow(
                step.task, arguments, inputs, result.passed ? verdict.actual : verdict.expected);
            result.drift = loss.drift;
            if (loss.overflows && !report_.first_overflow) {
                report_.first_overflow = result.name;
            }
        }
    }

    /// The same, but of a step that a loop runs again and again the report keeps only its first
    /// failure, or else its worst pass.
    void take_once(const Step& step, const StepInfo& info, const Arguments& arguments) {
        take(step, info, arguments);
        const size_t number = numbers.next(info);
        if (number + 1 == report_.steps.size()) {
            return;
        }
        CheckStep& kept = report_.steps[number];
        CheckStep& latest = report_.steps.back();
        const auto badness = [](const CheckStep& pass) {
            return std::tuple(!pass.passed, pass.inconclusive,
                              pass.bound > 0 ? pass.error / pass.bound : 0);
        };
        latest.name = kept.name;
        latest.info.runs = ++kept.info.runs;
        if (!kept.failed() && badness(latest) > badness(kept)) {
            kept = std::move(latest);
        }
        report_.steps.pop_back();
    }

    StepNumbers numbers;

private:
    /// Constants come from the model, so that a fault in packing them shows too.
    std::vector<Tensor> inputs_of(const Task& task, const Arguments& arguments) const {
        std::vector<Tensor> inputs;
        for (size_t i = 0; i < task.inputs.size(); ++i) {
            inputs.push_back(
                task.constants[i]
                    ? Internals::tensor({task.inputs[i], target_.cpu,
                                         task.constants[i]->on(backend_of(target_.cpu))})
                    : read_tensor(arguments.inputs[i], task.inputs[i], target_.cpu));
        }
        return inputs;
    }

    /// What an earlier run left there must not stand in for work that is not done.
    void poison(Place workspace, size_t bytes) {
        poison_.resize(std::max(poison_.size(), bytes), std::byte{0xff});
        if (bytes > 0) {
            workspace.buffer->write(workspace.offset, std::span(poison_).first(bytes));
        }
    }

    void write_reproducer(const Task& task, const std::vector<Tensor>& inputs,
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

    const Target& target_;
    const CheckOptions& options_;
    CheckReport& report_;
    std::unique_ptr<Timer> timer_;
    std::optional<Shadow> shadow_;
    std::vector<std::byte> poison_;
};

void check_options(const CheckOptions& options) {
    require(options.rtol.value_or(0) >= 0 && options.atol.value_or(0) >= 0,
            "check: a tolerance must be a number that is not negative");
}

void require_some_checked(const CheckReport& report) {
    const auto fell_back = [](const CheckStep& step) {
        return step.kind == CheckStep::Kind::unchecked;
    };
    if (!report.steps.empty() && std::ranges::all_of(report.steps, fell_back)) {
        fail(ErrorCode::device_failure,
             "nothing was checked, since every step falls back to the CPU: {}",
             report.steps[0].info.fallback_reason);
    }
}

void conclude(CheckReport& report, const CheckOptions& options) {
    for (CheckStep& step : report.steps) {
        step.passed = step.passed && !step.inconclusive;
    }

    const auto failure = std::ranges::find_if(report.steps, &CheckStep::failed);
    report.passed = failure == report.steps.end();
    if (!report.passed) {
        report.first_failure = failure->name;
    }
    if (!report.passed && !options.reproducer.empty() && !report.reproducer &&
        !report.reproducer_error) {
        report.reproducer_error = "no single step is wrong";
    }
}

}  // namespace

CheckReport check(const Plan& plan, const std::vector<Tensor>& inputs,
                  const CheckOptions& options) {
    check_options(options);
    Internals::PlanState& state = Internals::of(plan);
    CheckReport report;
    Checker checker(state.target, options, report);
    const std::vector<Tensor> outputs =
        state.run(inputs, {.runner = std::bind_front(&Checker::take_once, &checker),
                           .options = &fixed_seed,
                           .observer = [&](const PlanInfo&, bool is_in_loop) {
                               checker.numbers.begin_stage(is_in_loop);
                           }});
    require_some_checked(report);
    Coverage coverage;
    std::vector<CheckStep> last = check_outputs(state, inputs, outputs, options, &coverage);
    for (const Coverage::Branch& branch : coverage.untaken()) {
        const std::string reason =
            fmt::format("its {} is not taken with these inputs", branch.name);
        report.steps.push_back({.name = branch.node,
                                .passed = true,
                                .kind = CheckStep::Kind::unchecked,
                                .info = {.name = branch.node,
                                         .nodes = branch.nodes,
                                         .operators = {branch.name},
                                         .fallback_reason = reason}});
    }
    std::ranges::move(last, std::back_inserter(report.steps));
    conclude(report, options);
    return report;
}

CheckReport check(const Decoder& decoder, const std::vector<int64_t>& prompt, int64_t new_tokens,
                  const CheckOptions& options) {
    check_options(options);
    require(new_tokens > 0, "check: there must be at least one new token");
    const Internals::DecoderState& like = Internals::of(decoder);
    Decoder fresh(like.plan, like.options);
    Internals::DecoderState& state = Internals::of(fresh);
    const size_t logits = state.steps->ports.logits;
    CheckReport report;
    Checker checker(state.engine.target, options, report);
    state.runner = std::bind_front(&Checker::take, &checker);
    state.observe = [&](const DecoderCall& call) {
        require_some_checked(report);
        const auto cut = [&](std::vector<Tensor>& outputs) {
            outputs[logits] =
                call.row ? part(outputs[logits], 1, *call.row, *call.row + 1) : outputs[logits];
        };
        std::ranges::move(
            check_outputs(state.engine, call.inputs, call.outputs, options, nullptr, cut),
            std::back_inserter(report.steps));
    };

    // The prompt gives the first new token, which is then run too.
    Generation tokens =
        fresh.generate(prompt, {.max_new_tokens = new_tokens + 1, .stop = std::vector<int64_t>()});
    for (int64_t token = 0, first = 0; tokens.next(); first = std::ssize(report.steps), ++token) {
        const auto is_routine = [&](const CheckStep& step) {
            return token > 1 && step.passed && !step.inconclusive &&
                   step.name != state.engine.model.outputs()[logits].name;
        };
        report.steps.erase(
            std::remove_if(report.steps.begin() + first, report.steps.end(), is_routine),
            report.steps.end());
        for (CheckStep& step : std::span(report.steps).subspan(first)) {
            step.name = fmt::format(
                "{}: {}", token == 0 ? "prompt" : fmt::format("token {}", token), step.name);
        }
    }
    conclude(report, options);
    return report;
}

}  // namespace tandem
