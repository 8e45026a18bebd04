#pragma once

#include "os.hpp"
#include "pictures.hpp"

namespace tandem::cli {

/// The flags of every command.
struct Options {
    std::filesystem::path model;
    std::string device;
    DeviceOptions device_options;
    CompileOptions compile;
    bool json = false;

    std::vector<std::string> inputs;  ///< [NAME=]FILE, or numbers in the file's place
    std::vector<std::string> shapes;  ///< [NAME=]1x3x224x224
    std::vector<std::string> dims;    ///< NAME=N
    pictures::Preprocessing preprocessing;
    unsigned seed = 0;

    std::filesystem::path output_folder;
    std::size_t top = 0;
    double timeout_seconds = 0;  ///< 0 means no limit, for this and the next.
    std::size_t memory_limit_mb = 0;
    std::filesystem::path labels;

    std::int64_t prompt_tokens = 0;  ///< If this or the next is set, the model runs in a Decoder.
    std::int64_t new_tokens = 0;
    std::int64_t capacity = 0;

    int runs = 0;  ///< 0 means as many as take about a second.
    std::filesystem::path trace_file;

    TuningOptions tuning{.mode = TuningMode::normal};

    CheckOptions check;
    bool all_steps = false;
    std::filesystem::path junit_file;
    std::filesystem::path html_file;
    std::string filter;
    std::filesystem::path report_file;
    unsigned random_cases = 0;
};

enum ExitCode { success = 0, check_failed = 1, bad_input = 2, device_trouble = 3 };

ExitCode devices_command(const Options& options);
ExitCode info_command(const Options& options);
ExitCode run_command(const Options& options);
ExitCode check_command(const Options& options);
ExitCode bench_command(const Options& options);
ExitCode tune_command(const Options& options);
ExitCode selftest_command(const Options& options);

}  // namespace tandem::cli
