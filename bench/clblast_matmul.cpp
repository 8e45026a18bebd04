// clblast_matmul SIZE...
// Square f32 products by Tandem and by CLBlast, in turns on one queue of the device that
// TANDEM_DEVICE names. For each size it prints both median TFLOP/s, and the median of their ratio.
#include <fmt/format.h>

#include <cmath>
#include <random>
#include <tandem/opencl.hpp>
#include <tandem/tandem.hpp>

#include "timing.hpp"

// After Tandem's header, which chooses the version of OpenCL.
#include <clblast.h>

namespace tandem::bench {
namespace {

void compare(const Device& device, std::int64_t n) {
    const auto random_matrix = [&] {
        static std::mt19937 engine;
        std::vector<float> values(n * n);
        std::ranges::generate(values, [] { return std::normal_distribution<float>()(engine); });
        return Tensor::from(device, {n, n}, values);
    };
    const std::vector<Tensor> inputs{random_matrix(), random_matrix()};
    const Tensor theirs = Tensor::full(device, inputs[0].type(), 0);
    const auto product = [](const std::vector<Tensor>& x) {
        return std::vector{matmul(x[0], x[1])};
    };
    const Plan plan = Model::trace(product, {theirs.type(), theirs.type()}).compile(device);
    cl_command_queue queue = cl_queue_of(device);
    const auto peer = [&] {
        using clblast::Transpose;
        clblast::Gemm(clblast::Layout::kRowMajor, Transpose::kNo, Transpose::kNo, n, n, n, 1.0F,
                      cl_mem_of(inputs[0]), 0, n, cl_mem_of(inputs[1]), 0, n, 0.0F,
                      cl_mem_of(theirs), 0, n, &queue);
    };
    peer();
    if (!(max(abs(plan.run(inputs)[0] - theirs)).to_vector<float>()[0] < 5e-5 * std::sqrt(n))) {
        throw std::runtime_error("the two results differ");
    }

    const auto rate = [&](const auto& call) {
        std::vector<double> times(15);
        std::ranges::generate(times, [&] {
            return milliseconds_of([&] {
                call();
                device.finish();
            });
        });
        return 2e-9 * std::pow(n, 3) / median_of(times);
    };
    std::vector<double> our_rates;
    std::vector<double> their_rates;
    std::vector<double> ratios;
    for (int round = 0; round < 7; ++round) {
        our_rates.push_back(rate([&] { plan.run(inputs); }));
        their_rates.push_back(rate(peer));
        ratios.push_back(our_rates.back() / their_rates.back());
    }
    fmt::print("{} {} {} {}\n", n, median_of(our_rates), median_of(their_rates), median_of(ratios));
}

}  // namespace
}  // namespace tandem::bench

int main(int argc, char** argv) try {
    const tandem::Device device = tandem::Device::open();
    for (const char* size : std::span(argv + 1, argv + argc)) {
        tandem::bench::compare(device, std::stoll(size));
    }
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "clblast_matmul SIZE...: %s\n", error.what());
    return 2;
}
