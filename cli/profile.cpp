#include "profile.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "output.hpp"

namespace tandem::cli {
namespace {

double giga_rate(double amount, const StepProfile& step) {
    return step.ms > 0 ? amount / step.ms / 1e6 : 0;
}

std::string operators_of(const StepProfile& step) {
    return fmt::format("{}", fmt::join(step.step.operators, " + "));
}

Json json_of(const StepProfile& step) {
    return {{"name", step.step.name},
            {"operators", step.step.operators},
            {"kernel", step.step.kernel},
            {"output", to_string(step.step.output)},
            {"runs", step.step.runs},
            {"ms", step.ms},
            {"gflop_per_s", giga_rate(step.step.operations, step)},
            {"gb_per_s", giga_rate(step.step.bytes, step)}};
}

}  // namespace

std::vector<StepProfile> median_profile(const std::function<std::vector<StepProfile>()>& profile) {
    std::vector<std::vector<StepProfile>> runs(9);
    std::generate(runs.begin(), runs.end(), [&] { return profile(); });
    std::vector<StepProfile> steps = runs[0];
    for (size_t i = 0; i < steps.size(); ++i) {
        std::ranges::sort(runs, {}, [i](const std::vector<StepProfile>& run) { return run[i].ms; });
        steps[i].ms = runs[runs.size() / 2][i].ms;
    }
    return steps;
}

void print_profile(const std::vector<StepProfile>& steps) {
    std::vector<std::vector<std::string>> rows{
        {"node", "operators", "kernel", "output", "      us", "GFLOP/s", "  GB/s"}};
    for (const StepProfile& step : steps) {
        rows.push_back({step.step.name, operators_of(step), step.step.kernel,
                        to_string(step.step.output), fmt::format("{:8.1f}", 1e3 * step.ms),
                        fmt::format("{:7.1f}", giga_rate(step.step.operations, step)),
                        fmt::format("{:6.1f}", giga_rate(step.step.bytes, step))});
    }
    print_table(rows);

    double total = 0;
    rows = {{"kind", "steps", "      us", "share"}};
    for (const Json& kind : kinds_of(steps)) {
        total += kind["ms"].get<double>();
        rows.push_back({kind["kind"], fmt::format("{:5}", kind["steps"].get<int>()),
                        fmt::format("{:8.1f}", 1e3 * kind["ms"].get<double>()),
                        fmt::format("{:4.0f}%", 100 * kind["share"].get<double>())});
    }
    rows.push_back(
        {"all steps", fmt::format("{:5}", steps.size()), fmt::format("{:8.1f}", 1e3 * total)});
    fmt::print("\n");
    print_table(rows);
}

Json kinds_of(const std::vector<StepProfile>& steps) {
    std::map<std::string, std::pair<double, int>> totals;
    double all = 0;
    for (const StepProfile& step : steps) {
        auto& [ms, count] = totals[step.step.operators.at(0)];
        ms += step.ms;
        count += 1;
        all += step.ms;
    }
    std::vector<Json> kinds;
    for (const auto& [kind, total] : totals) {
        const auto [ms, count] = total;
        kinds.push_back(
            {{"kind", kind}, {"steps", count}, {"ms", ms}, {"share", all > 0 ? ms / all : 0}});
    }
    std::ranges::stable_sort(kinds, std::greater(),
                             [](const Json& kind) { return kind["ms"].get<double>(); });
    return kinds;
}

Json json_of(const std::vector<StepProfile>& steps) {
    Json list = Json::array();
    for (const StepProfile& step : steps) {
        list.push_back(json_of(step));
    }
    return list;
}

void write_trace(const std::filesystem::path& path, const Device& device,
                 const std::vector<StepProfile>& steps) {
    Json events = Json::array();
    events.push_back({{"ph", "M"},
                      {"name", "process_name"},
                      {"pid", 1},
                      {"args", {{"name", describe(device)}}}});
    // Whole nanoseconds, so that rounding cannot make two steps overlap.
    double start_ns = 0;
    for (const StepProfile& step : steps) {
        const double length_ns = std::floor(1e6 * step.ms);
        events.push_back({{"ph", "X"},
                          {"name", operators_of(step)},
                          {"cat", step.step.kernel},
                          {"pid", 1},
                          {"tid", 1},
                          {"ts", start_ns / 1e3},
                          {"dur", length_ns / 1e3},
                          {"args", json_of(step)}});
        start_ns += length_ns + 2;
    }
    write_text(path, text_of({{"traceEvents", events}, {"displayTimeUnit", "ms"}}));
}

}  // namespace tandem::cli
