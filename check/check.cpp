#include <algorithm>

#include "checker.hpp"
#include "decoding/decoder_state.hpp"
#include "output_check.hpp"

namespace tandem {
namespace {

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
        state.run(inputs, {.runner = {std::bind_front(&Checker::take_once, &checker),
                                      std::bind_front(&Checker::compare_linked, &checker)},
                           .options = &fixed_seed,
                           .observer = [&](const PlanInfo&, bool is_in_loop) {
                               checker.numbers.begin_stage(is_in_loop);
                           }});
    require_some_checked(report);
    checker.report_linked();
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
    state.runner = {std::bind_front(&Checker::take, &checker),
                    std::bind_front(&Checker::compare_linked, &checker)};
    state.observe = [&](const DecoderCall& call) {
        require_some_checked(report);
        checker.report_linked();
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
