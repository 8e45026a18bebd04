// lengths MODEL DEVICE COUNT
// Runs one plan on inputs of [1, length, ...] for each length up to COUNT, in a shuffled order that
// starts with the longest, and prints the process's resident memory as it goes.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>

#include "plans.hpp"

namespace td = tandem;

int main(int argc, char** argv) try {
    using Clock = std::chrono::steady_clock;
    const std::vector<std::string> arguments(argv, argv + argc);
    const td::Model model = td::Model::load(arguments.at(1));
    const td::Device device = td::Device::open(arguments.at(2));
    const td::Plan plan = model.compile(device);

    std::vector<std::int64_t> lengths(std::stoul(arguments.at(3)));
    std::iota(lengths.rbegin(), lengths.rend(), 1);
    std::shuffle(lengths.begin() + 1, lengths.end(), std::mt19937());
    std::vector<double> compile_ms;
    for (const std::int64_t length : lengths) {
        const std::vector<td::Tensor> inputs = td::bench::ones_for(model, device, 1, length);
        std::vector<td::Shape> shapes(inputs.size());
        std::ranges::transform(inputs, shapes.begin(), &td::Tensor::shape);
        const auto start = Clock::now();
        plan.prepare(shapes);
        compile_ms.push_back(
            std::chrono::duration<double, std::milli>(Clock::now() - start).count());
        plan.run(inputs);
        device.finish();
        if (compile_ms.size() == 1 || compile_ms.size() % 100 == 0) {
            fmt::print("{:5} lengths: {:.1f} MB\n", compile_ms.size(),
                       td::bench::resident_megabytes());
        }
    }
    const double first = compile_ms.at(0);
    std::ranges::sort(compile_ms);
    fmt::print("compiling: {:.1f} ms for the first, and a median of {:.1f} ms\n", first,
               compile_ms[compile_ms.size() / 2]);
    return 0;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 2;
}
