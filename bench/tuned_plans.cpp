// tuned_plans MODEL BATCH f32|f16 TUNING_FILE...
// Times a 224 x 224 classifier untuned and with each file, in turns in one process: the cost of a
// launch differs more between processes than tuning changes it. For each it prints the median
// milliseconds, and the median of its speed over the untuned plan's.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <tandem/tandem.hpp>

#include "timing.hpp"

namespace tandem::bench {
namespace {

struct Contestant {
    Plan plan;
    Tensor input;
    std::vector<double> times{};

    void take_turn() {
        std::vector<double> runs(5);
        for (double& time : runs) {
            time = milliseconds_of([&] {
                plan.run({input});
                plan.device().finish();
            });
        }
        times.push_back(median_of(runs));
    }
};

void compare(const Model& model, std::int64_t batch, Precision precision,
             const std::vector<std::string>& files) {
    const Shape shape{batch, 3, 224, 224};
    std::vector<float> pixels(shape.count());
    for (size_t i = 0; i < pixels.size(); ++i) {
        pixels[i] = std::sin(static_cast<float>(i));
    }
    std::vector<Contestant> contestants;
    for (const std::string& file : files) {
        const Device device = Device::open("auto", {.tuning_file = file});
        contestants.push_back(
            {model.compile(device, {.precision = precision}), Tensor::from(device, shape, pixels)});
        if (!check(contestants.back().plan, {contestants.back().input}).passed) {
            throw std::runtime_error("the plan for \"" + file + "\" is wrong");
        }
    }
    for (int round = 0; round < (batch == 1 ? 151 : 15); ++round) {
        for (Contestant& contestant : contestants) {
            contestant.take_turn();
        }
    }
    for (const Contestant& contestant : contestants) {
        std::vector<double> gains = contestants[0].times;
        std::transform(gains.begin(), gains.end(), contestant.times.begin(), gains.begin(),
                       std::divides());
        std::printf("%f %f\n", median_of(contestant.times), median_of(gains));
    }
}

}  // namespace
}  // namespace tandem::bench

int main(int argc, char** argv) {
    try {
        const std::vector<std::string> words(argv, argv + argc);
        const std::int64_t batch = std::stoll(words.at(2));
        const auto precision =
            words.at(3) == "f16" ? tandem::Precision::f16 : tandem::Precision::f32;
        std::vector<std::string> files{""};
        files.insert(files.end(), words.begin() + 4, words.end());
        tandem::bench::compare(tandem::Model::load(words[1]), batch, precision, files);
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "tuned_plans MODEL BATCH f32|f16 TUNING_FILE...: %s\n", error.what());
        return 2;
    }
}
