// plan_costs MODEL INPUT.npy f32|f16 TUNING_FILE
// For an OpenCL device, prints the untuned plan's speed over the tuned one's, its milliseconds from
// host input to host output, the megabytes that it holds on the device, and those of its packed
// weights and its largest live set.
#include <fmt/format.h>

#include <map>
#include <tandem/tandem.hpp>

#include "cl_device.hpp"
#include "plan_state.hpp"
#include "timing.hpp"

namespace tandem::bench {
namespace {

/// From where each step reads and writes, and not from the arena's size.
size_t least_bytes(const Plan& plan, const Tensor& input) {
    struct Life {
        size_t bytes;
        size_t first;
        size_t last;
    };
    std::vector<Life> lives;
    std::map<std::pair<const Buffer*, size_t>, size_t> latest;
    std::map<const Constant*, size_t> weights;
    const auto each_step = [&](const Step& step, const StepInfo& info, const Arguments& arguments) {
        const bool split =
            step.task.output.dtype == DType::f32 && info.kernel.find("mma") != std::string::npos;
        for (size_t i = 0; i < arguments.inputs.size(); ++i) {
            if (step.task.constants[i]) {
                weights[step.task.constants[i].get()] =
                    step.task.inputs[i].bytes() * (split && i == 1 ? 2 : 1);
            } else if (const auto life =
                           latest.find({arguments.inputs[i].buffer, arguments.inputs[i].offset});
                       life != latest.end()) {
                lives[life->second].last = lives.size();
            }
        }
        latest[{arguments.output.buffer, arguments.output.offset}] = lives.size();
        lives.push_back({info.output.bytes(), lives.size(), lives.size()});
        step.kernel->run(arguments);
    };
    Internals::of(plan).run({input}, {.runner = {each_step}});

    std::vector<size_t> live(lives.size());
    for (const Life& life : lives) {
        for (size_t step = life.first; step <= life.last; ++step) {
            live[step] += life.bytes;
        }
    }
    size_t total = input.type().bytes() + std::ranges::max(live);
    for (const auto& [constant, bytes] : weights) {
        total += bytes;
    }
    return total;
}

template <class Body>
double typical_milliseconds(Body body) {
    std::vector<double> times(5);
    std::ranges::generate(times, [&] { return milliseconds_of(body); });
    return median_of(times);
}

void run(const std::vector<std::string>& words) {
    const Model model = Model::load(words.at(1));
    const Tensor host_input = load_tensor(Device::open("cpu"), words.at(2));
    const CompileOptions options{.precision =
                                     words.at(3) == "f16" ? Precision::f16 : Precision::f32};
    const Plan untuned = model.compile(Device::open(), options);
    const Plan tuned = model.compile(Device::open("auto", {.tuning_file = words.at(4)}), options);
    const std::array inputs{host_input.to(untuned.device()), host_input.to(tuned.device())};
    const size_t least = least_bytes(untuned, inputs[0]);
    const size_t held = dynamic_cast<opencl::CLBackend&>(backend_of(untuned.device())).held_bytes();

    const Tensor expected = untuned.run({inputs[0]})[0];
    const Tensor error =
        max(abs(tuned.run({inputs[1]})[0].to(expected.device()) - expected)) / max(abs(expected));
    require(error.to_vector<float>()[0] < (options.precision == Precision::f16 ? 5e-2 : 1e-4),
            "the tuned plan disagrees");

    const auto time_of = [](const Plan& plan, const Tensor& input) {
        return typical_milliseconds([&] {
            plan.run({input});
            plan.device().finish();
        });
    };
    std::vector<double> speeds(9);
    std::vector<double> from_host(5);
    std::ranges::generate(speeds,
                          [&] { return time_of(tuned, inputs[1]) / time_of(untuned, inputs[0]); });
    std::ranges::generate(from_host, [&] {
        return typical_milliseconds([&] { untuned.run({host_input})[0].to_vector<float>(); });
    });
    fmt::print("{} {} {} {}\n", median_of(speeds), median_of(from_host),
               1e-6 * static_cast<double>(held), 1e-6 * static_cast<double>(least));
}

}  // namespace
}  // namespace tandem::bench

int main(int argc, char** argv) try {
    tandem::bench::run({argv, argv + argc});
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "plan_costs MODEL INPUT PRECISION TUNING_FILE: %s\n", error.what());
    return 2;
}
