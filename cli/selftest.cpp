#include "common.hpp"
#include "crash_note.hpp"
#include "device_report.hpp"
#include "os.hpp"
#include "output.hpp"
#include "random_models.hpp"
#include "reports.hpp"
#include "test_case.hpp"

namespace tandem::cli {
namespace {

struct SelftestJob {
    std::string name;
    std::string flags;                 ///< Those that run it alone.
    std::function<std::string()> run;  ///< Gives what went wrong, or nothing.
};

/// A test case that the device declines, such as one in f64, does not stop the others.
std::string run_suite(const test::TestSuite& suite, const Device& device) {
    test::restart_random();
    std::string refusal;
    bool has_run = false;
    for (const test::TestCase& test_case : suite.test_cases()) {
        try {
            if (const std::string fault = test::first_fault(device, test_case); !fault.empty()) {
                return fault + "\n";
            }
            has_run = true;
        } catch (const Error& error) {
            if (error.code() != ErrorCode::unsupported) {
                throw;
            }
            refusal = error.what();
        }
    }
    if (!has_run) {
        throw Error(ErrorCode::unsupported, refusal);
    }
    return "";
}

std::string run_random(std::uint64_t seed, const Device& device) {
    const test::RandomModel random = test::random_model(seed);
    const CheckReport report =
        check(random.model.compile(device, {.precision = random.precision}), {random.input});
    const auto failure = std::ranges::find_if(report.steps, &CheckStep::failed);
    return report.passed ? "" : describe_failure(*failure, device);
}

std::vector<SelftestJob> jobs_for(const Options& options, const Device& device) {
    std::vector<SelftestJob> jobs;
    for (const test::TestSuite& suite : test::all_suites()) {
        jobs.push_back({suite.name, "--filter " + suite.name,
                        [suite, device] { return run_suite(suite, device); }});
    }
    for (std::uint64_t seed = options.seed;
         seed < std::uint64_t{options.seed} + options.random_cases; ++seed) {
        jobs.push_back({fmt::format("random_{}", seed),
                        fmt::format("--filter random --random 1 --seed {}", seed),
                        [seed, device] { return run_random(seed, device); }});
    }
    std::erase_if(jobs, [&](const SelftestJob& job) {
        return job.name.find(options.filter) == std::string::npos;
    });
    if (jobs.empty()) {
        throw Error(ErrorCode::invalid_argument,
                    fmt::format("no case has \"{}\" in its name", printable(options.filter)));
    }
    return jobs;
}

JUnitCase run_job(const SelftestJob& job, const Options& options) {
    JUnitCase result{job.name};
    const CrashNote note(fmt::format(
        "\ntandem: the process died in {}. To repeat it: tandem selftest --device {} {}\n",
        job.name, printable(options.device), job.flags));
    const double ms = milliseconds_of([&] {
        try {
            result.failure = job.run();
        } catch (const Error& error) {
            (error.code() == ErrorCode::unsupported ? result.skipped : result.failure) =
                std::string(error.what()) + "\n";
        }
    });
    result.seconds = ms / 1e3;
    if (!result.failure.empty()) {
        result.failure += fmt::format("To repeat it: tandem selftest --device {} {}\n",
                                      options.device, job.flags);
    }
    return result;
}

}  // namespace

ExitCode selftest_command(const Options& options) {
    const Device device = open_device_under_test(options);
    const std::vector<SelftestJob> jobs = jobs_for(options, device);
    const bool terminal = os::errors_go_to_terminal();
    std::vector<JUnitCase> results;
    Json cases = Json::array();
    int failed = 0;
    int skipped = 0;
    for (const SelftestJob& job : jobs) {
        if (terminal) {
            fmt::print(stderr, "\r\033[K{} of {}: {}", results.size() + 1, jobs.size(), job.name);
        }
        const JUnitCase& result = results.emplace_back(run_job(job, options));
        if (terminal) {
            fmt::print(stderr, "\r\033[K");
        }
        failed += result.failure.empty() ? 0 : 1;
        skipped += result.skipped.empty() ? 0 : 1;
        cases.push_back({{"name", result.name},
                         {"passed", result.failure.empty()},
                         {"failure", result.failure},
                         {"skipped", result.skipped}});
        if (!options.json && !(result.failure + result.skipped).empty()) {
            fmt::print("{} {}\n{}\n", result.failure.empty() ? "skipped" : "FAILED", result.name,
                       result.failure + result.skipped);
            std::fflush(stdout);
        }
    }

    if (options.json) {
        print_json({{"device", device.info().id}, {"passed", failed == 0}, {"cases", cases}});
    } else {
        for (const DeviceVerdict& verdict : device.verdicts()) {
            if (verdict.kind == DeviceVerdict::Kind::kernel && !verdict.passed) {
                fmt::print("passed over {}: {}\n", verdict.subject, verdict.detail);
            }
        }
        fmt::print("{}, driver {}: {} passed, {} failed, {} skipped\n", describe(device),
                   device.info().driver, std::ssize(results) - failed - skipped, failed, skipped);
    }
    if (!options.junit_file.empty()) {
        write_text(options.junit_file, junit_of("selftest", device, results));
    }
    if (!options.report_file.empty()) {
        write_text(options.report_file, device_report(device, results));
    }
    return failed > 0 ? check_failed : skipped == std::ssize(results) ? device_trouble : success;
}

}  // namespace tandem::cli
