// Operators run as they are called, on the best device that this machine has.
#include <array>
#include <iostream>
#include <tandem/tandem.hpp>

namespace td = tandem;

int main() try {
    const td::Device device = td::Device::open("auto");
    const std::array values{1.0F, -2.0F, 3.0F, -4.0F};
    const td::Tensor x = td::Tensor::from(device, {2, 2}, values);
    const td::Tensor y = td::relu(td::matmul(x, x) + 6);

    for (const float value : y.to_vector<float>()) {
        std::cout << value << ' ';
    }
    std::cout << "on " << device.info().name << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
