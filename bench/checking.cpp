// checking MODEL DEVICE
// Times td::check in turns with one inference on the CPU, on inputs of ones whose open extents
// are 1.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>

#include "plans.hpp"
#include "timing.hpp"

namespace td = tandem;

namespace {

using td::bench::median_of;
using td::bench::milliseconds_of;

double peak_megabytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

/// The least that a check must move: each step's output goes to the device as poison, and comes
/// back once to be compared and once as an input.
double transfer_milliseconds(const td::CheckReport& report, const td::Device& cpu,
                             const td::Device& device) {
    double total = 0;
    for (const td::CheckStep& step : report.steps) {
        const td::Tensor poison = td::Tensor::full(cpu, step.info.output, 1);
        total += milliseconds_of([&] {
            const td::Tensor there = poison.to(device);
            there.to(cpu);
            there.to(cpu);
        });
    }
    return total;
}

}  // namespace

int main(int argc, char** argv) try {
    const std::vector<std::string> arguments(argv, argv + argc);
    const td::Device cpu = td::Device::open("cpu");
    // Loaded twice, so that the check cannot borrow the other plan's packed weights.
    const td::Model model = td::Model::load(arguments.at(1));
    const td::Plan plan = model.compile(td::Device::open(arguments.at(2)));
    const td::Plan on_cpu = td::Model::load(arguments.at(1)).compile(cpu);
    const std::vector<td::Tensor> inputs = td::bench::ones_for(model, cpu);
    plan.run(inputs);
    on_cpu.run(inputs);
    const double before = peak_megabytes();

    std::vector<double> checks;
    std::vector<double> transfers;
    std::vector<double> ratios;
    bool passed = true;
    for (int round = 0; round < 7; ++round) {
        td::CheckReport report;
        checks.push_back(milliseconds_of([&] { report = td::check(plan, inputs); }));
        passed = passed && report.passed;
        transfers.push_back(transfer_milliseconds(report, cpu, plan.device()));
        std::vector<double> runs(5);
        std::ranges::generate(runs, [&] { return milliseconds_of([&] { on_cpu.run(inputs); }); });
        ratios.push_back((checks.back() - transfers.back()) / median_of(runs));
    }
    fmt::print("{}: {:.0f} ms, or {:.1f} CPU inferences and {:.0f} ms of transfers\n",
               passed ? "passed" : "FAILED", median_of(checks), median_of(ratios),
               median_of(transfers));
    fmt::print("peak memory: {:.0f} MB before and {:.0f} MB after\n", before, peak_megabytes());
    return passed ? 0 : 1;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 2;
}
