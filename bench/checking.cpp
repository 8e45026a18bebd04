// checking MODEL DEVICE
// Times td::check in turns with one inference on the CPU, on inputs of ones whose open extents
// are 1.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>

#include "plan_state.hpp"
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

/// Does a check's transfers alone: each step's inputs and output come back, and its output and its
/// workspace are poisoned.
double transfer_milliseconds(const td::Plan& plan, const std::vector<td::Tensor>& inputs) {
    double total = 0;
    std::vector<std::byte> host;
    const auto each_step = [&](const td::Step& step, const td::StepInfo& info,
                               const td::Arguments& arguments) {
        const auto move = [&](td::Place place, size_t bytes, bool back) {
            host.resize(std::max(host.size(), bytes));
            const std::span part = std::span(host).first(bytes);
            total += bytes == 0 ? 0 : milliseconds_of([&] {
                back ? place.buffer->read(place.offset, part)
                     : place.buffer->write(place.offset, part);
            });
        };
        for (size_t i = 0; i < arguments.inputs.size(); ++i) {
            move(arguments.inputs[i], step.task.constants[i] ? 0 : step.task.inputs[i].bytes(),
                 true);
        }
        move(arguments.workspace, step.kernel->workspace_bytes(), false);
        move(arguments.output, info.output.bytes(), false);
        total += milliseconds_of([&] { plan.device().finish(); });
        step.kernel->run(arguments);
        plan.device().finish();
        move(arguments.output, info.output.bytes(), true);
    };
    td::Internals::of(plan).run(inputs, {.runner = {each_step}});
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
        checks.push_back(
            milliseconds_of([&] { passed = td::check(plan, inputs).passed && passed; }));
        transfers.push_back(transfer_milliseconds(plan, inputs));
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
