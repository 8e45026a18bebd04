// Classifies an image on the CPU backend and on OpenCL, and checks one against the other.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "pictures.hpp"
#include "resnet.hpp"

namespace td = tandem;

namespace {

double median_milliseconds(const td::Plan& plan, const td::Tensor& input) {
    std::vector<double> times(5);
    for (double& time : times) {
        const auto start = std::chrono::steady_clock::now();
        plan.run({input});
        plan.device().finish();
        time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
                   .count();
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

bool classify(const std::filesystem::path& model_file, const char* image_file,
              const char* labels_file) {
    const bool resnet = model_file.extension() == ".safetensors";
    const td::Model model = resnet ? load_resnet(model_file) : td::Model::load(model_file);
    const td::pictures::Picture picture = td::pictures::read_picture(image_file);
    const std::vector<std::string> labels = td::pictures::read_labels(labels_file);
    const td::pictures::Preprocessing imagenet{
        .resize = 236, .mean = {0.485F, 0.456F, 0.406F}, .std = {0.229F, 0.224F, 0.225F}};

    std::vector<td::Device> devices{td::Device::open("cpu")};
    if (td::Device::list().devices.size() > 1) {
        devices.push_back(td::Device::open("opencl"));
    } else {
        fmt::print("There is no OpenCL device, so only the CPU backend runs.\n");
    }

    // One plan takes the pixels all the way to the scores.
    const td::Tensor frame = td::pictures::frame_of(picture);
    const auto whole = [&](const std::vector<td::Tensor>& inputs) {
        return model({td::pictures::to_input(inputs[0], model.inputs().at(0),
                                             resnet ? imagenet : td::pictures::Preprocessing{})});
    };
    const td::Model classifier = td::Model::trace(whole, {frame.type()});

    bool passed = true;
    for (const td::Device& device : devices) {
        const td::Tensor input = frame.to(device);
        const td::Plan plan = classifier.compile(device);
        const auto guesses = td::pictures::top_guesses(plan.run({input}).at(0), 3, labels);
        fmt::print("\n{} ({}): {:.2f} ms\n", device.info().id, device.info().name,
                   median_milliseconds(plan, input));
        for (const td::pictures::Guess& guess : guesses.at(0)) {
            fmt::print("  {:5.1f}%  {}\n", 100 * guess.probability, guess.label);
        }
        const td::CheckReport report = td::check(plan, {input});
        fmt::print("  Cross-check against the CPU reference {}: error {:.1e}, bound {:.0e}\n",
                   report.passed ? "passed" : "FAILED", report.steps.back().error,
                   report.steps.back().bound);
        passed = passed && report.passed;
    }
    return passed;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 4) {
        std::fputs("usage: classify MODEL.onnx|RESNET.safetensors IMAGE LABELS\n", stderr);
        return 2;
    }
    try {
        return classify(argv[1], argv[2], argv[3]) ? 0 : 1;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "classify: %s\n", error.what());
        return 2;
    }
}
