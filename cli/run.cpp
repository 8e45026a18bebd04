#include <chrono>

#include "common.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "output.hpp"

namespace tandem::cli {
namespace {

void create_folder(const std::filesystem::path& folder) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) {
        throw Error(ErrorCode::bad_file, fmt::format("cannot create the folder {}: {}",
                                                     os::text_of(folder), error.message()));
    }
}

/// The time counts from this call. A device only queues its steps, so with a limit each is waited
/// for.
RunOptions limits_of(const Options& options, const Device& device) {
    using Clock = std::chrono::steady_clock;
    RunOptions limits{.memory_limit = options.memory_limit_mb * 1'000'000};
    if (const std::chrono::duration<double> most(options.timeout_seconds); most.count() > 0) {
        limits.cancelled = [most, device, start = Clock::now()] {
            device.finish();
            return Clock::now() - start > most;
        };
    }
    return limits;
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
        model.compile(device, options.compile).run(inputs, limits_of(options, device));
    device.finish();

    Json result{{"device", device.info().id}, {"outputs", Json::array()}};
    for (size_t i = 0; i < outputs.size(); ++i) {
        Json output{{"name", model.outputs()[i].name}, {"type", to_string(outputs[i].type())}};
        if (!options.output_folder.empty()) {
            const auto file = options.output_folder / fmt::format("output_{}.npy", i);
            save_npy(file, outputs[i]);
            output["file"] = os::text_of(file);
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

}  // namespace tandem::cli
