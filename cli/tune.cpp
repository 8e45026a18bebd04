#include <csignal>

#include "common.hpp"
#include "decoding.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "os.hpp"
#include "output.hpp"

namespace tandem::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

/// The first signal ends the tuning at the next candidate. A second one ends the process.
void stop_on_signals() {
    for (const int number : {SIGINT, SIGTERM}) {
        std::signal(number, [](int received) {
            interrupted = 1;
            std::signal(received, SIG_DFL);
        });
    }
}

void show_progress(const TuningProgress& progress) {
    constexpr int width = 30;
    const int filled = width * progress.done / std::max(progress.total, 1);
    fmt::print(stderr, "\r[{:{}}] {} of {}", std::string(filled, '#'), width, progress.done,
               progress.total);
}

Json json_of(const TuningResult& result) {
    return {{"config_id", result.config_id},   {"choice", result.choice},
            {"default_ms", result.default_ms}, {"tuned_ms", result.tuned_ms},
            {"candidates", result.candidates}, {"rejected", result.rejected}};
}

void print_results(const std::vector<TuningResult>& results) {
    std::vector<std::vector<std::string>> rows{
        {"default us", "tuned us", "tried", "rejected", "choice", "operator"}};
    for (const TuningResult& result : results) {
        rows.push_back({fmt::format("{:10.1f}", 1e3 * result.default_ms),
                        fmt::format("{:8.1f}", 1e3 * result.tuned_ms),
                        fmt::format("{:5}", result.candidates),
                        fmt::format("{:8}", result.rejected), result.choice, result.config_id});
    }
    if (!results.empty()) {
        print_table(rows);
    }
}

void compile_steps(const Model& model, const Device& device, const CompileOptions& compile,
                   const Options& options) {
    if (decodes(options)) {
        Generation tokens = Decoding(model, device, compile, options).start();
        tokens.next();
        tokens.next();
        return;
    }
    const std::vector<Tensor> inputs = gather_inputs(model, device, options, Missing::make_up);
    const Plan plan = model.compile(device, compile);
    if (inputs.size() > model.inputs().size() || plan.prepare(shapes_of(model, inputs)).waits_at) {
        plan.run(inputs);
    }
}

}  // namespace

ExitCode tune_command(const Options& options) {
    const Device device = open_device(options);
    const Model model = Model::load(options.model);

    const bool terminal = os::errors_go_to_terminal();
    std::vector<TuningResult> results;
    int left = 0;
    CompileOptions compile = options.compile;
    compile.tuning = options.tuning;
    compile.tuning.on_progress = [&](const TuningProgress& progress) {
        left = progress.total - progress.done;
        if (progress.result != nullptr) {
            results.push_back(*progress.result);
        }
        if (terminal) {
            show_progress(progress);
        }
        return interrupted == 0;
    };
    stop_on_signals();
    const double seconds =
        milliseconds_of([&] { compile_steps(model, device, compile, options); }) / 1e3;
    if (terminal) {
        fmt::print(stderr, "\r\033[K");
    }

    const std::string file = os::text_of(device.info().tuning_file);
    if (options.json) {
        Json list = Json::array();
        for (const TuningResult& result : results) {
            list.push_back(json_of(result));
        }
        print_json({{"device", device.info().id},
                    {"tuning_file", file},
                    {"seconds", seconds},
                    {"left", left},
                    {"results", list}});
    } else if (device.info().kind == DeviceKind::cpu) {
        fmt::print("The CPU backend has nothing to tune.\n");
    } else if (results.empty() && left == 0) {
        fmt::print("Every kernel is already tuned for {} in {}\n", describe(device), file);
    } else {
        print_results(results);
        fmt::print("Tuned {} kernels for {} in {:.1f} s, into {}\n", results.size(),
                   describe(device), seconds, file);
        if (left > 0) {
            fmt::print("Stopped with {} left. The same command goes on from here.\n", left);
        }
    }
    return success;
}

}  // namespace tandem::cli
