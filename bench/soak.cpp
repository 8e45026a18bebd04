// soak MODEL DEVICE RUNS
// Runs one plan again and again, from host input to host output with batches of 1 to 4, and prints
// the memory that the process and the device hold after each tenth of the runs.
#include "cl_device.hpp"
#include "dispatch.hpp"
#include "plans.hpp"

int main(int argc, char** argv) try {
    using namespace tandem;
    const std::vector<std::string> arguments(argv, argv + argc);
    const Model model = Model::load(arguments.at(1));
    const Plan plan = model.compile(Device::open(arguments.at(2)));
    const Device cpu = Device::open("cpu");
    const auto* opencl = dynamic_cast<const opencl::CLBackend*>(&backend_of(plan.device()));
    std::array<std::vector<float>, 4> first_results;
    for (int64_t run = 1, runs = std::stoll(arguments.at(3)); run <= runs; ++run) {
        const std::vector<float> result =
            plan.run(bench::ones_for(model, cpu, 1 + run % 4))[0].to_vector<float>();
        std::vector<float>& expected = first_results[run % 4];
        require(expected.empty() || result == expected, "run {} gave another result", run);
        expected = result;
        if (run % ceil_div(runs, 10) == 0) {
            fmt::print("{:8} runs: {:.2f} MB on the host, {} bytes on the device\n", run,
                       bench::resident_megabytes(), opencl != nullptr ? opencl->held_bytes() : 0);
        }
    }
    return 0;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 2;
}
