#include <fmt/ranges.h>

#include "common.hpp"
#include "decoding.hpp"
#include "inputs.hpp"
#include "output.hpp"
#include "reports.hpp"

namespace tandem::cli {
namespace {

using Kind = CheckStep::Kind;

Json json_of(const std::optional<std::string>& text) { return text ? Json(*text) : Json(); }

Json json_of(const CheckStep& step) {
    constexpr const char* kinds[] = {"step", "unchecked", "output"};
    return {{"name", step.name},
            {"passed", step.passed},
            {"inconclusive", step.inconclusive},
            {"error", step.error},
            {"bound", step.bound},
            {"kind", kinds[static_cast<int>(step.kind)]},
            {"fallback_reason", step.info.fallback_reason},
            {"nodes", step.info.nodes},
            {"operators", step.info.operators},
            {"kernel", step.info.kernel},
            {"output", to_string(step.info.output)},
            {"wrong", step.wrong},
            {"worst",
             {{"index", step.worst.index},
              {"actual", step.worst.actual},
              {"expected", step.worst.expected}}},
            {"device_ms", step.device_ms},
            {"cpu_ms", step.cpu_ms},
            {"drift", step.drift ? Json(*step.drift) : Json()}};
}

Json json_of(const CheckReport& report, const Device& device) {
    Json steps = Json::array();
    for (const CheckStep& step : report.steps) {
        steps.push_back(json_of(step));
    }
    return {{"device", device.info().id},
            {"device_name", device.info().name},
            {"driver", device.info().driver},
            {"passed", report.passed},
            {"first_failure", json_of(report.first_failure)},
            {"first_overflow", json_of(report.first_overflow)},
            {"reproducer", report.reproducer ? Json(os::text_of(*report.reproducer)) : Json()},
            {"reproducer_error", json_of(report.reproducer_error)},
            {"steps", steps}};
}

std::vector<JUnitCase> cases_of(const CheckReport& report, const Device& device) {
    std::vector<JUnitCase> cases;
    for (const CheckStep& step : report.steps) {
        cases.push_back({fmt::format("{} {} {}", step.kind == Kind::output ? "output" : "step",
                                     cases.size() + 1, step.name),
                         step.device_ms / 1e3, step.failed() ? describe_failure(step, device) : "",
                         step.inconclusive ? "inconclusive" : step.info.fallback_reason});
    }
    return cases;
}

void print_steps(const CheckReport& report, bool with_passed) {
    const CheckStep* loss = largest_loss(report);
    std::vector<std::vector<std::string>> rows{
        {"node", "operators", "error", "bound", loss != nullptr ? "from f32" : "", ""}};
    for (const CheckStep& step : report.steps) {
        const bool checked = step.kind != Kind::unchecked;
        if (checked && step.passed && !with_passed) {
            continue;
        }
        rows.push_back({step.name,
                        step.kind == Kind::output
                            ? "(output)"
                            : fmt::format("{}", fmt::join(step.info.operators, " + ")),
                        checked ? fmt::format("{:.2g}", step.error) : "",
                        checked ? fmt::format("{:.2g}", step.bound) : "",
                        step.drift ? fmt::format("{:.2g}", *step.drift) : "",
                        !checked            ? "not checked: " + step.info.fallback_reason
                        : step.passed       ? "ok"
                        : step.inconclusive ? "inconclusive"
                                            : "WRONG"});
    }
    if (rows.size() > 1) {
        print_table(rows);
    }
}

void print_summary(const CheckReport& report) {
    const auto count = [&](const auto& test) { return std::ranges::count_if(report.steps, test); };
    const auto outputs = std::ranges::count(report.steps, Kind::output, &CheckStep::kind);
    fmt::print("Steps: {}, outputs: {}, right: {}, wrong: {}\n", std::ssize(report.steps) - outputs,
               outputs, count([](const CheckStep& step) {
                   return step.passed && step.kind != Kind::unchecked;
               }),
               count(&CheckStep::failed));
    const auto share = [](const CheckStep& step) {
        return step.passed && step.bound > 0 ? step.error / step.bound : 0;
    };
    if (const auto nearest = std::ranges::max_element(report.steps, {}, share);
        nearest != report.steps.end() && share(*nearest) > 0) {
        fmt::print("Of those that are right, {} is nearest to its bound, at {:.2g} of it.\n",
                   printable(nearest->name), share(*nearest));
    }
}

void print_report(const CheckReport& report, const Device& device, bool all_steps) {
    fmt::print("{} against the CPU's unfused operators\n", describe(device));
    print_steps(report, all_steps);
    print_summary(report);
    if (const CheckStep* loss = largest_loss(report)) {
        fmt::print("The distance from f32 grows most at {}. {}\n", printable(loss->name),
                   report.first_overflow ? fmt::format("The first overflow is at {}.",
                                                       printable(*report.first_overflow))
                                         : "Nothing overflows.");
    }
    const auto failure = std::ranges::find_if(report.steps, &CheckStep::failed);
    if (failure == report.steps.end()) {
        fmt::print("{}\n", verdict_of(report));
        return;
    }
    fmt::print("\nFAILED at {}\n{}", printable(failure->name), describe_failure(*failure, device));
    if (report.reproducer) {
        fmt::print("The step is in \"{}\"\n", printable(os::text_of(*report.reproducer)));
    } else if (report.reproducer_error) {
        fmt::print("There is no reproducer: {}\n", printable(*report.reproducer_error));
    }
}

CheckReport report_of(const Model& model, const Device& device, const Options& options) {
    if (decodes(options)) {
        const Decoding decoding(model, device, options.compile, options);
        return check(decoding.decoder, decoding.prompt, decoding.new_tokens, options.check);
    }
    const std::vector<Tensor> inputs = gather_inputs(model, device, options, Missing::make_up);
    return check(model.compile(device, options.compile), inputs, options.check);
}

}  // namespace

std::string verdict_of(const CheckReport& report) {
    const auto unchecked = std::ranges::count(report.steps, Kind::unchecked, &CheckStep::kind);
    const auto doubtful = std::ranges::count_if(report.steps, &CheckStep::inconclusive);
    return (doubtful > 0 ? fmt::format("nothing failed, but {} inconclusive", doubtful)
                         : "passed") +
           (unchecked > 0 ? fmt::format(", with {} not checked", unchecked) : "");
}

const CheckStep* largest_loss(const CheckReport& report) {
    const CheckStep* worst = nullptr;
    double highest = 0;
    double largest_rise = -1;
    for (const CheckStep& step : report.steps) {
        if (step.drift && *step.drift - highest > largest_rise) {
            largest_rise = *step.drift - highest;
            worst = &step;
        }
        highest = std::max(highest, step.drift.value_or(0));
    }
    return worst;
}

ExitCode check_command(const Options& options) {
    const Device device = open_device_under_test(options);
    const Model model = Model::load(options.model);
    const CheckReport report = report_of(model, device, options);
    if (options.json) {
        print_json(json_of(report, device));
    } else {
        print_report(report, device, options.all_steps);
    }
    if (!options.junit_file.empty()) {
        write_text(options.junit_file,
                   junit_of(os::text_of(options.model), device, cases_of(report, device)));
    }
    if (!options.html_file.empty()) {
        write_text(options.html_file, html_of(report, device, options));
    }
    return report.passed ? success : check_failed;
}

}  // namespace tandem::cli
