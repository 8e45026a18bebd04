// digit data/digits.onnx
// Reads a drawn digit with an ONNX model, and checks every kernel against the CPU.
#include <iostream>
#include <string_view>
#include <tandem/tandem.hpp>

namespace td = tandem;

constexpr std::string_view drawing =
    "..####.."
    ".....#.."
    ".....#.."
    "..#####."
    "...##..."
    "...#...."
    "...#...."
    "..##....";

int main(int argc, char** argv) try {
    std::vector<float> pixels;
    for (const char cell : drawing) {
        pixels.push_back(cell == '#' ? 1 : 0);
    }
    const td::Device device = td::Device::open("auto");
    const td::Plan plan = td::Model::load(argc > 1 ? argv[1] : "digits.onnx").compile(device);
    const td::Tensor image = td::Tensor::from(device, {1, 1, 8, 8}, pixels);

    const td::Tensor scores = plan.run({image})[0];
    const bool passed = td::check(plan, {image}).passed;
    std::cout << "It is a " << td::argmax(scores, -1).to_vector<std::int64_t>()[0]
              << ", and the check " << (passed ? "passed" : "failed") << ".\n";
    return passed ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
