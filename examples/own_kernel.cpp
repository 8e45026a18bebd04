// An operator of your own, with an OpenCL kernel and a CPU twin, inside a tuned and checked plan.
#include <cstdio>
#include <numeric>
#include <tandem/opencl.hpp>
#include <tandem/tandem.hpp>

namespace td = tandem;

namespace {

/// Each element of a matrix, less `weight` times its left neighbour.
class Emphasis final : public td::ICLKernel {
public:
    explicit Emphasis(float weight) : weight_(weight) {}

    std::string name() const override { return "emphasis"; }

    td::TensorType infer(std::span<const td::TensorType> inputs) const override {
        if (inputs.size() != 1 || inputs[0].dtype != td::DType::f32 ||
            inputs[0].shape.rank() != 2) {
            throw td::Error(td::ErrorCode::invalid_argument, "takes one f32 matrix");
        }
        return inputs[0];
    }

    td::KernelConfiguration configure(std::span<const td::TensorType>,
                                      const td::TensorType& output) const override {
        td::KernelConfiguration configuration{.source = source,
                                              .items = {output.shape[1], output.shape[0], 1},
                                              .dummy_work_items = true};
        configuration.add_arguments(output.shape[1], output.shape[0], weight_);
        return configuration;
    }

    void run_on_cpu(std::span<const td::HostTensor> inputs,
                    const td::HostTensor& output) const override {
        const auto* in = static_cast<const float*>(inputs[0].data);
        auto* out = static_cast<float*>(output.data);
        for (std::int64_t i = 0; i < output.type.shape.count(); ++i) {
            out[i] = in[i] - (i % output.type.shape[1] > 0 ? weight_ * in[i - 1] : 0);
        }
    }

private:
    static constexpr const char* source = R"(
        #include "helpers.h"

        kernel void emphasis(TENSOR(in), TENSOR(out), long width, long height, float weight) {
            const long x = get_global_id(0);
            const long y = get_global_id(1);
            if (x < width && y < height) {
                const float left = x > 0 ? *ELEMENT(float, in, x - 1, y, 0) : 0.0f;
                *ELEMENT(float, out, x, y, 0) = *ELEMENT(float, in, x, y, 0) - weight * left;
            }
        })";

    float weight_;
};

bool run() {
    const td::Device device = td::Device::open("opencl");
    const auto emphasis = std::make_shared<Emphasis>(0.5F);
    std::vector<float> values(200 * 301);
    std::iota(values.begin(), values.end(), 2.0F);
    const td::Tensor x = td::Tensor::from(device, {200, 301}, values);
    std::printf("second element: %g\n", td::run_kernel(emphasis, {x}).to_vector<float>()[1]);

    const auto network = [&](const auto& inputs) {
        return std::vector{td::relu(td::run_kernel(emphasis, inputs))};
    };
    const td::Plan plan = td::Model::trace(network, {x.type()})
                              .compile(device, {.tuning = {.mode = td::TuningMode::rapid}});
    const bool passed = td::check(plan, {x}).passed;
    std::printf("cross-check %s\n", passed ? "passed" : "FAILED");
    return passed;
}

}  // namespace

int main() {
    try {
        return run() ? 0 : 1;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "own_kernel: %s\n", error.what());
        return 2;
    }
}
