// A network that computes XOR, written with the operator functions and traced into a plan.
#include <array>
#include <iostream>
#include <tandem/tandem.hpp>

namespace td = tandem;

int main() try {
    const td::Device cpu = td::Device::open("cpu");
    const td::Tensor first = td::Tensor::from(cpu, {2, 2}, {1.0F, 1.0F, 1.0F, 1.0F});
    const td::Tensor bias = td::Tensor::from(cpu, {2}, {0.0F, -1.0F});
    const td::Tensor second = td::Tensor::from(cpu, {2}, {1.0F, -2.0F});
    const auto network = [&](const std::vector<td::Tensor>& inputs) {
        return std::vector{td::matmul(td::relu(td::matmul(inputs[0], first) + bias), second)};
    };
    const td::Plan plan =
        td::Model::trace(network, {{td::DType::f32, {4, 2}}}).compile(td::Device::open("auto"));

    // The plan reads and writes this program's own arrays.
    const std::array<float, 8> pairs{0, 0, 0, 1, 1, 0, 1, 1};
    std::array<float, 4> results{};
    plan.run_into({td::Tensor::wrap(cpu, {4, 2}, pairs)}, {td::Tensor::wrap(cpu, {4}, results)});
    for (const float result : results) {
        std::cout << result << ' ';
    }
    std::cout << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
