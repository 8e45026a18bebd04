// The flags of each command, and the exit code of each error.
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "inputs.hpp"
#include "os.hpp"

namespace tandem::cli {
namespace {

const CLI::Range positive(1, std::numeric_limits<int>::max(), "POSITIVE");

/// A flag that takes one of some words.
template <class Value>
void add_choice(CLI::App& command, const char* flag, Value& target,
                const std::map<std::string, Value>& choices, const char* help) {
    const auto set = [&target, choices](const std::string& word) { target = choices.at(word); };
    command.add_option_function<std::string>(flag, set, help)->check(CLI::IsMember(choices));
}

CLI::Option* add_path(CLI::App& command, const char* flag, std::filesystem::path& target,
                      const char* help) {
    const auto set = [&target](const std::string& text) { target = os::path_of(text); };
    return command.add_option_function<std::string>(flag, set, help);
}

void add_device_flag(CLI::App& command, Options& options, const std::string& default_device) {
    command.preparse_callback(
        [&options, default_device](size_t) { options.device = default_device; });

    command.add_option(
        "--device", options.device,
        "auto, cpu, opencl, opencl:INDEX or opencl:NAME (default: " + default_device + ")");
}

void add_model_flags(CLI::App& command, Options& options, const std::string& default_device) {
    add_path(command, "MODEL", options.model, "An ONNX file")->required();
    add_device_flag(command, options, default_device);
    add_choice(command, "--precision", options.compile.precision,
               {{"f32", Precision::f32},
                {"tf32", Precision::tf32},
                {"f16", Precision::f16},
                {"bf16", Precision::bf16}},
               "The least exact arithmetic to use (default: f32)");
    add_path(command, "--tuning-file", options.device_options.tuning_file,
             "Keep tuning results here, instead of in the cache folder");
    command.add_option("--threads", options.device_options.threads, "CPU threads (default: all)")
        ->check(positive);
    command.add_option("--shape", options.shapes, "An input's shape, as NAME=1x3x224x224")
        ->allow_extra_args(false);
    command.add_option("--dim", options.dims, "A named dimension of the inputs, as NAME=128")
        ->allow_extra_args(false);
    command.add_flag_callback(
        "--no-fallback", [&options] { options.compile.allow_fallback = false; },
        "Fail instead of running a step on the CPU");
}

void add_input_flags(CLI::App& command, Options& options) {
    pictures::Preprocessing& steps = options.preprocessing;
    const auto set_crop = [&steps](const std::string& text) {
        const Shape size = parse_shape(text);
        if (size.rank() < 1 || size.rank() > 2) {
            throw CLI::ValidationError("--crop", "give one length, or HEIGHTxWIDTH");
        }
        steps.crop = {size[0], size[-1]};
    };
    command.add_option("-i,--input", options.inputs,
                       "[NAME=]FILE (.npy, ONNX .pb, PNG or JPEG), or [NAME=]0.6,1,0.8");
    command
        .add_option_function<int>(
            "--resize", [&steps](int side) { steps.resize = side; },
            "Scale an image so that its shorter side has this length")
        ->check(positive);
    command.add_option_function<std::string>("--crop", set_crop,
                                             "Keep an image's centre: N or HEIGHTxWIDTH");
    command.add_option("--mean", steps.mean, "Subtract this from pixels scaled to 0..1, as R,G,B")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_option("--std", steps.std, "Then divide by this, as R,G,B")
        ->delimiter(',')
        ->allow_extra_args(false);
}

void add_seed_flag(CLI::App& command, Options& options) {
    command.add_option("--seed", options.seed, "The seed of inputs that have no file (default: 0)");
}

void add_decoding_flags(CLI::App& command, Options& options) {
    command
        .add_option("--prompt-tokens", options.prompt_tokens,
                    "Run a language model on a seeded prompt of this length")
        ->check(positive);
    command.add_option("--new-tokens", options.new_tokens, "And then for this many tokens")
        ->check(positive);
    command
        .add_option("--capacity", options.capacity,
                    "The tokens that its KV cache holds (default: 2048, or all that are run)")
        ->check(positive);
}

int run(const std::vector<std::string>& arguments) {
    CLI::App app("Runs neural networks on OpenCL devices and CPUs.", "tandem");
    app.set_version_flag("--version", TANDEM_VERSION);
    app.require_subcommand(1);
    app.allow_windows_style_options(false);  // A path may start with a slash there too.
    Options options;
    ExitCode (*chosen)(const Options&) = nullptr;
    const auto add_command = [&](const char* name, const char* help, auto function) -> CLI::App& {
        CLI::App& command =
            *app.add_subcommand(name, help)->callback([&chosen, function] { chosen = function; });
        command.add_flag("--json", options.json, "Print the result as JSON");
        return command;
    };

    add_command("devices", "List the devices and what each can do", devices_command);

    CLI::App& info = add_command("info", "Show a model and its plan", info_command);
    add_model_flags(info, options, "auto");
    add_input_flags(info, options);

    CLI::App& run = add_command("run", "Run a model", run_command);
    add_model_flags(run, options, "auto");
    add_input_flags(run, options);
    add_path(run, "-o,--output", options.output_folder,
             "A folder for output_0.npy, output_1.npy, ...");
    run.add_option("--top", options.top, "Print this many of the first output's best classes")
        ->check(positive);
    run.add_option("--timeout", options.timeout_seconds,
                   "Give up on the run after this many seconds")
        ->check(CLI::PositiveNumber);
    run.add_option("--memory-limit", options.memory_limit_mb,
                   "The most megabytes for the run's results, apart from the weights")
        ->check(positive);
    add_path(run, "--labels", options.labels, "A text file with one class name on each line");

    CLI::App& check =
        add_command("check", "Compare each kernel's result with the CPU's", check_command);
    add_model_flags(check, options, "opencl");
    add_input_flags(check, options);
    add_decoding_flags(check, options);
    add_seed_flag(check, options);
    check.add_flag("--all-steps", options.all_steps, "List the steps that passed too");
    check.add_option("--rtol", options.check.rtol,
                     "Replace the bounds with this share of each value");
    check.add_option("--atol", options.check.atol,
                     "Replace the bounds with this, added to --rtol's");
    add_path(check, "--reproducer", options.check.reproducer,
             "Write the first wrong step to this folder, as an ONNX model with its inputs");
    add_path(check, "--junit", options.junit_file, "Write the results to this file as JUnit XML");
    add_path(check, "--html", options.html_file, "Write the results to this file as a web page");

    CLI::App& selftest =
        add_command("selftest", "Run the conformance cases on a device", selftest_command);
    add_device_flag(selftest, options, "opencl");
    selftest.add_option("--filter", options.filter, "Run only the cases with this in their names");
    selftest.add_option("--random", options.random_cases, "Add this many generated models")
        ->check(CLI::Range(0, 1'000'000));
    selftest.add_option("--seed", options.seed, "The first generated model's seed (default: 0)");
    add_path(selftest, "--report", options.report_file,
             "Write the device, its results and its speed to this file, to send in");
    add_path(selftest, "--junit", options.junit_file,
             "Write the results to this file as JUnit XML");

    CLI::App& bench = add_command("bench", "Time a model", bench_command);
    add_model_flags(bench, options, "auto");
    add_input_flags(bench, options);
    add_decoding_flags(bench, options);
    add_seed_flag(bench, options);
    bench.add_option("--runs", options.runs, "Timed runs (default: a second's worth)")
        ->check(positive);

    add_path(bench, "--profile", options.trace_file,
             "Time each step, and write a trace for Perfetto to this file");

    CLI::App& tune = add_command("tune", "Time a model's kernels and store the best", tune_command);
    add_model_flags(tune, options, "auto");
    add_input_flags(tune, options);
    add_decoding_flags(tune, options);
    add_choice(tune, "--mode", options.tuning.mode,
               {{"rapid", TuningMode::rapid},
                {"normal", TuningMode::normal},
                {"exhaustive", TuningMode::exhaustive}},
               "How much to try (default: normal)");
    tune.add_option("--budget", options.tuning.budget_seconds, "Stop after this many seconds")
        ->check(CLI::PositiveNumber);

    try {
        app.parse(std::vector(arguments.rbegin(), arguments.rend() - 1));
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? success : bad_input;
    }
    return chosen(options);
}

ExitCode report(const char* message, ExitCode code) {
    std::fflush(stdout);
    std::fprintf(stderr, "tandem: %s\n", message);
    return code;
}

}  // namespace
}  // namespace tandem::cli

int main(int argc, char** argv) {
    using namespace tandem;
    try {
        const int code = cli::run(os::start_program(argc, argv));
        return std::fflush(stdout) == 0 ? code
                                        : cli::report("cannot write the output", cli::bad_input);
    } catch (const Error& error) {
        const bool device = error.code() == ErrorCode::device_unavailable ||
                            error.code() == ErrorCode::device_failure ||
                            error.code() == ErrorCode::out_of_memory;
        return cli::report(error.what(), device ? cli::device_trouble : cli::bad_input);
    } catch (const std::bad_alloc&) {
        return cli::report("memory ran out", cli::device_trouble);
    } catch (const std::exception& error) {
        return cli::report(error.what(), cli::bad_input);
    }
}
