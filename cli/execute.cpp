// The commands that run a model: run and bench.
#include <algorithm>
#include <chrono>

#include "common.hpp"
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

void create_folder(const std::filesystem::path& folder) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) {
        throw Error(ErrorCode::bad_file, fmt::format("cannot create the folder {}: {}",
                                                     folder.string(), error.message()));
    }
}

/// The time counts from this call.
RunOptions limits_of(const Options& options) {
    using Clock = std::chrono::steady_clock;
    const std::chrono::duration<double> most(options.timeout_seconds);
    return {options.memory_limit_mb * 1'000'000, [most, start = Clock::now()] {
                return most.count() > 0 && Clock::now() - start > most;
            }};
}

void print_run(const Json& result) {
    std::vector<std::vector<std::string>> rows;
    for (const Json& output : result["outputs"]) {
        rows.push_back({output["name"], output["type"], output.value("file", "")});
    }
    print_table(rows);
    for (const Json& guesses : result.value("top", Json::array())) {
        fmt::print("\n");
        for (const Json& guess : guesses) {
            fmt::print("  {:5.1f}%  {}\n", 100 * guess["probability"].get<double>(),
                       printable(guess["label"].get<std::string>()));
        }
    }
}

}  // namespace

ExitCode run_command(const Options& options) {
    const Device device = open_device(options);
    const Model model = Model::load(options.model);
    const auto labels =
        options.labels.empty() ? std::vector<std::string>{} : pictures::read_labels(options.labels);
    const std::vector<Tensor> inputs = gather_inputs(model, device, options, Missing::refuse);
    if (!options.output_folder.empty()) {
        create_folder(options.output_folder);
    }
    const std::vector<Tensor> outputs =
        model.compile(device, options.compile).run(inputs, limits_of(options));
    device.finish();

    Json result{{"device", device.info().id}, {"outputs", Json::array()}};
    for (size_t i = 0; i < outputs.size(); ++i) {
        Json output{{"name", model.outputs()[i].name}, {"type", to_string(outputs[i].type())}};
        if (!options.output_folder.empty()) {
            const auto file =
                std::filesystem::path(options.output_folder) / fmt::format("output_{}.npy", i);
            save_npy(file, outputs[i]);
            output["file"] = file.string();
        }
        result["outputs"].push_back(output);
    }
    const size_t top = options.top > 0 || labels.empty() ? options.top : 5;
    if (top > 0 && !outputs.empty()) {
        for (const auto& guesses : pictures::top_guesses(outputs[0], top, labels)) {
            Json& row = result["top"].emplace_back();
            for (const pictures::Guess& guess : guesses) {
                row.push_back({{"index", guess.index},
                               {"probability", guess.probability},
                               {"label", guess.label}});
            }
        }
    }
    if (options.json) {
        print_json(result);
    } else {
        fmt::print("Ran on {}\n", describe(device));
        print_run(result);
    }
    return success;
}

ExitCode bench_command(const Options& options) {
    const Device device = open_device(options);
    std::optional<Model> model;
    const double load_ms = milliseconds_of([&] { model = Model::load(options.model); });
    const std::vector<Tensor> inputs = gather_inputs(*model, device, options, Missing::make_up);
    std::optional<Plan> plan;
    PlanInfo info;
    const double compile_ms = milliseconds_of([&] {
        plan = model->compile(device, options.compile);
        info = plan->prepare(shapes_of(inputs));
        device.finish();
    });

    const auto run = [&] {
        plan->run(inputs);
        device.finish();
    };
    time_runs(2, 200, run);
    const std::vector<double> times =
        options.runs > 0 ? time_runs(options.runs, 0, run) : time_runs(5, 1000, run);
    const double median = (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
    const double p90 = times[times.size() * 9 / 10];
    std::vector<StepProfile> steps;
    if (!options.trace_file.empty()) {
        steps = median_profile(*plan, inputs);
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
                    {"launches", info.launches},
                    {"workspace_bytes", info.workspace_bytes},
                    {"programs_built", info.programs_built},
                    {"steps", json_of(steps)}});
    } else {
        if (!steps.empty()) {
            print_profile(steps);
        }
        fmt::print("{}\n", describe(device));
        fmt::print("  median {:.3f} ms, min {:.3f} ms, p90 {:.3f} ms in {} runs\n", median,
                   times.front(), p90, times.size());
        fmt::print(
            "  load {:.0f} ms, compile {:.0f} ms, {} programs built, {} launches, {} of "
            "workspace\n",
            load_ms, compile_ms, info.programs_built, info.launches,
            megabytes(info.workspace_bytes));
    }
    return success;
}

}  // namespace tandem::cli
