#include <algorithm>

#include "common.hpp"
#include "decoding.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "output.hpp"
#include "profile.hpp"

namespace tandem::cli {
namespace {

/// At least `least` timings, and then more until they add up to `budget` milliseconds.
template <class Body>
std::vector<double> time_runs(int least, double budget, Body body) {
    std::vector<double> times;
    double total = 0;
    while (std::ssize(times) < least || total < budget) {
        total += times.emplace_back(milliseconds_of(body));
    }
    std::sort(times.begin(), times.end());
    return times;
}

}  // namespace

ExitCode bench_command(const Options& options) {
    if (decodes(options)) {
        return bench_decoding(options);
    }
    const Device device = open_device(options);
    std::optional<Model> model;
    const double load_ms = milliseconds_of([&] { model = Model::load(options.model); });
    const std::vector<Tensor> inputs = gather_inputs(*model, device, options, Missing::make_up);
    std::optional<Plan> plan;
    PlanInfo info;
    const double compile_ms = milliseconds_of([&] {
        plan = model->compile(device, options.compile);
        info = plan->prepare(shapes_of(*model, inputs));
        if (info.waits_at) {
            info = plan->describe(inputs);
        }
        device.finish();
    });

    const double warm_up_ms = milliseconds_of(
        [&] { info.launches = plan->describe(inputs, {.warm_up = true}).launches; });

    const auto run = [&] {
        plan->run(inputs, {.seed = 0});
        device.finish();
    };
    time_runs(2, 200, run);
    const std::vector<double> times =
        options.runs > 0 ? time_runs(options.runs, 0, run) : time_runs(5, 1000, run);
    const double median = (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
    const double p90 = times[times.size() * 9 / 10];
    std::vector<StepProfile> steps;
    if (!options.trace_file.empty()) {
        steps = median_profile([&] { return plan->profile(inputs); });
        write_trace(options.trace_file, device, steps);
    }
    if (options.json) {
        print_json({{"device", device.info().id},
                    {"median_ms", median},
                    {"min_ms", times.front()},
                    {"p90_ms", p90},
                    {"runs", times.size()},
                    {"load_ms", load_ms},
                    {"compile_ms", compile_ms},
                    {"warm_up_ms", warm_up_ms},
                    {"launches", info.launches},
                    {"workspace_bytes", info.workspace_bytes},
                    {"programs_built", info.programs_built},
                    {"steps", json_of(steps)},
                    {"kinds", kinds_of(steps)}});
    } else {
        fmt::print("{}\n", describe(device));
        fmt::print("  median {:.3f} ms, min {:.3f} ms, p90 {:.3f} ms in {} runs\n", median,
                   times.front(), p90, times.size());
        fmt::print(
            "  load {:.0f} ms, compile {:.0f} ms, {} programs built, {} launches, {} of "
            "workspace\n",
            load_ms, compile_ms, info.programs_built, info.launches,
            megabytes(info.workspace_bytes));
        if (!steps.empty()) {
            print_profile(steps);
        }
    }
    return success;
}

}  // namespace tandem::cli
