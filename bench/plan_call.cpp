// plan_call MODEL CALLS
// The seconds that Plan::run takes on the CPU for a model of f32[16], as python_call.py's peer.
#include <chrono>
#include <cstdio>
#include <tandem/tandem.hpp>

namespace td = tandem;

int main(int argc, char** argv) try {
    const std::vector<std::string> arguments(argv, argv + argc);
    const int calls = std::stoi(arguments.at(2));
    const td::Device cpu = td::Device::open("cpu");
    const td::Plan plan = td::Model::load(arguments.at(1)).compile(cpu);
    const std::vector inputs{td::Tensor::full(cpu, {td::DType::f32, {16}}, 1)};

    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) {
        plan.run(inputs);
    }
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::printf("%g\n", time.count() / calls);
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 2;
}
