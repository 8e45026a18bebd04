#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "output.hpp"
#include "reports.hpp"

namespace tandem::cli {
namespace {

using Kind = CheckStep::Kind;

constexpr const char* head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ok: #2a7fba; --bad: #d9381e; --off: #999; --faint: #8882 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 24px auto; padding: 0 16px }
h1 { font-size: 22px; margin: 0; overflow-wrap: anywhere } h2 { font-size: 16px; margin: 22px 0 6px }
p { margin: 4px 0; overflow-wrap: anywhere } .note { color: #888 }
.ok { color: var(--ok) } .bad { color: var(--bad) } .off { color: var(--off) }
svg { fill: currentColor; font-size: 11px } svg.chart { width: 100% } line { stroke: var(--faint) }
line.limit { stroke: var(--bad); stroke-dasharray: 4 3 }
.failure { display: flex; flex-wrap: wrap; gap: 16px; border-left: 3px solid var(--bad); padding-left: 12px; margin: 10px 0 }
pre { flex: 1 1 460px; margin: 0; font-size: 13px; white-space: pre-wrap; overflow-wrap: anywhere }
figure { margin: 0; width: 300px; font-size: 12px } figure svg { background: var(--faint); width: 300px; height: 110px }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: 3px 8px; border-bottom: 1px solid var(--faint) }
td.name { overflow-wrap: anywhere } .number { text-align: right; white-space: nowrap }
tr:target { background: var(--faint) }
</style>
)";

const char* class_of(const CheckStep& step) {
    return step.kind == Kind::unchecked || step.inconclusive ? "off" : step.passed ? "ok" : "bad";
}

struct ChartAxis {
    int lowest;  ///< Powers of ten.
    int highest;
    bool marks_one = false;
};

/// A bar for each step, on a logarithmic scale.
std::string chart(const CheckReport& report, const ChartAxis& axis,
                  double (*value)(const CheckStep&)) {
    constexpr double left = 44;
    constexpr double width = 1050;
    constexpr double top = 8;
    constexpr double height = 120;
    const auto y_of = [&](double number) {
        return top + height *
                         (axis.highest -
                          std::clamp<double>(std::log10(number), axis.lowest, axis.highest)) /
                         (axis.highest - axis.lowest);
    };
    std::string svg = R"(<svg class="chart" viewBox="0 0 1100 138" role="img">)";
    for (int power = axis.lowest; power <= axis.highest; ++power) {
        svg += fmt::format(
            R"(<line class="{0}" x1="{1}" x2="1100" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4:g}</text>)",
            power == 0 && axis.marks_one ? "limit" : "", left, y_of(std::pow(10, power)), left - 4,
            std::pow(10, power));
    }
    const double pitch = std::min(width / static_cast<double>(report.steps.size()), 40.0);
    for (size_t i = 0; i < report.steps.size(); ++i) {
        const CheckStep& step = report.steps[i];
        const double y = std::min(y_of(value(step)), top + height - 2);
        svg += fmt::format(
            R"(<a href="#s{}"><rect class="{}" fill="currentColor" x="{:.2f}" y="{:.1f}" width="{:.2f}" height="{:.1f}"><title>{}: {:.2g}</title></rect></a>)",
            i + 1, class_of(step), left + 4 + pitch * static_cast<double>(i), y, pitch * 0.8,
            top + height - y, escaped(step.name), value(step));
    }
    return svg + "</svg>\n";
}

std::string picture_of(const ErrorMap& map) {
    if (map.shares.empty()) {
        return "";
    }
    std::string svg = fmt::format(
        R"(<figure><svg class="bad" viewBox="0 0 {} {}" preserveAspectRatio="none" shape-rendering="crispEdges">)",
        map.columns, map.shares.size() / map.columns);
    for (size_t cell = 0; cell < map.shares.size(); ++cell) {
        if (map.shares[cell] > 0) {
            svg +=
                fmt::format(R"(<rect x="{}" y="{}" width="1" height="1" opacity="{:.2f}"/>)",
                            cell % map.columns, cell / map.columns, 0.4 + 0.6 * map.shares[cell]);
        }
    }
    return svg +
           R"(</svg><figcaption class="note">Where it is wrong, with the last axis across</figcaption></figure>)";
}

std::string failures_of(const CheckReport& report, const Device& device) {
    constexpr int most_shown = 10;
    std::string html;
    int count = 0;
    for (const CheckStep& step : report.steps) {
        if (step.failed() && count++ < most_shown) {
            html += fmt::format("<div class=\"failure\"><pre>{}</pre>{}</div>\n",
                                escaped(describe_failure(step, device)), picture_of(step.map));
        }
    }
    return count == 0 ? ""
                      : fmt::format("<h2>{}</h2>\n{}",
                                    count > most_shown ? "The first failures" : "Failures", html);
}

std::string accuracy_of(const CheckReport& report) {
    const CheckStep* worst = largest_loss(report);
    if (worst == nullptr) {
        return "";
    }
    return fmt::format(
        "<h2>Distance from the same steps in f32</h2>\n<p>It grows most at {}. {}</p>\n{}",
        escaped(worst->name),
        report.first_overflow ? fmt::format("<b class=\"bad\">The first overflow is at {}.</b>",
                                            escaped(*report.first_overflow))
                              : "Nothing overflows.",
        chart(report, {-5, 0}, [](const CheckStep& step) { return step.drift.value_or(0); }));
}

std::string table_of(const CheckReport& report) {
    std::string html = R"(<h2>Steps</h2>
<table><tr><th>#<th>Node<th>Operators<th>Kernel<th class="number">Error<th class="number">Bound
<th class="number">Device, ms<th class="number">CPU, ms<th>Result
)";
    for (size_t i = 0; i < report.steps.size(); ++i) {
        const CheckStep& step = report.steps[i];
        const auto number = [](bool known, double value) {
            return fmt::format("<td class=\"number\">{}",
                               known ? fmt::format("{:.2g}", value) : "");
        };
        const auto time = [&](double ms) {
            return fmt::format("<td class=\"number\">{}", step.kind != Kind::output && ms > 0
                                                              ? fmt::format("{:.3f}", ms)
                                                              : "");
        };
        const bool checked = step.kind != Kind::unchecked;
        html += fmt::format(
            "<tr id=\"s{0}\"><td>{0}<td class=\"name\">{1}<td>{2}<td>{3}{4}{5}{6}{7}<td "
            "class=\"{8}\">{9}\n",
            i + 1, escaped(step.name),
            step.kind == Kind::output
                ? "output"
                : escaped(fmt::format("{}", fmt::join(step.info.operators, " + "))),
            escaped(step.info.kernel), number(checked, step.error), number(checked, step.bound),
            time(step.device_ms), time(step.cpu_ms), class_of(step),
            !checked            ? "not checked: " + escaped(step.info.fallback_reason)
            : step.passed       ? "ok"
            : step.inconclusive ? "inconclusive"
                                : "wrong");
    }
    return html + "</table>\n";
}

/// The error over the bound, which is above 1 for a failure.
double share_of_bound(const CheckStep& step) {
    return step.error == 0 ? 0 : step.error == step.bound ? 1 : step.error / step.bound;
}

}  // namespace

std::string html_of(const CheckReport& report, const Device& device, const Options& options) {
    const std::string model = escaped(os::text_of(options.model.filename()));
    const auto unchecked = std::ranges::count(report.steps, Kind::unchecked, &CheckStep::kind);
    return fmt::format(
        "{0}<title>tandem check: {1}</title>\n<h1>{1} {2}</h1>\n<p class=\"note\">{3}, driver {4}, "
        "against the CPU. "
        "Comparisons: {5}. Failed: {6}. Not checked: {7}.</p>\n"
        "<h2>Each step's error over its bound</h2>\n{8}{9}{10}{11}</html>\n",
        head, model,
        report.passed ? fmt::format("<span class=\"ok\">{}</span>", verdict_of(report))
                      : fmt::format("<span class=\"bad\">failed at {}</span>",
                                    escaped(*report.first_failure)),
        escaped(describe(device)), escaped(device.info().driver),
        std::ssize(report.steps) - unchecked,
        std::ranges::count_if(report.steps, &CheckStep::failed), unchecked,
        chart(report, {-3, 2, true}, share_of_bound), failures_of(report, device),
        accuracy_of(report), table_of(report));
}

}  // namespace tandem::cli
