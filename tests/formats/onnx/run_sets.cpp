// run_sets MODEL DEVICE PRECISION FOLDER...
// Runs one Plan on each folder's input_0.npy, input_1.npy, ... and writes the outputs beside them.
#include <fmt/format.h>

#include <map>
#include <tandem/tandem.hpp>

namespace td = tandem;

int main(int argc, char** argv) try {
    const std::vector<std::string> arguments(argv, argv + argc);
    const std::map<std::string, td::Precision> precisions{
        {"f32", td::Precision::f32}, {"f16", td::Precision::f16}, {"bf16", td::Precision::bf16}};
    const td::Model model = td::Model::load(arguments.at(1));
    const td::Device device = td::Device::open(arguments.at(2));
    const td::Plan plan = model.compile(
        device, {.precision = precisions.at(arguments.at(3)), .allow_fallback = false});
    for (const std::string& folder : std::span(arguments).subspan(4)) {
        std::vector<td::Tensor> inputs;
        while (inputs.size() < model.inputs().size()) {
            inputs.push_back(
                td::load_tensor(device, fmt::format("{}/input_{}.npy", folder, inputs.size())));
        }
        const std::vector<td::Tensor> outputs = plan.run(inputs);
        for (size_t i = 0; i < outputs.size(); ++i) {
            td::save_npy(fmt::format("{}/output_{}.npy", folder, i), outputs[i]);
        }
    }
    return 0;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 2;
}
