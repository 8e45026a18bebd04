#include "drivers.hpp"

namespace tandem::cpu {
namespace {

class ReferenceKernel final : public Kernel {
public:
    explicit ReferenceKernel(const Request& request)
        : op_(std::get<Custom>(request.op)),
          inputs_(request.inputs.begin(), request.inputs.end()),
          output_(request.output) {}

    std::string name() const override { return op_.kernel_name; }

    void run(const Arguments& arguments) const override {
        std::vector<HostTensor> inputs;
        for (size_t i = 0; i < inputs_.size(); ++i) {
            inputs.push_back({inputs_[i], address(arguments.inputs[i])});
        }
        op_.kernel->run_on_cpu(inputs, {output_, address(arguments.output)});
    }

private:
    Custom op_;
    std::vector<TensorType> inputs_;
    TensorType output_;
};

}  // namespace

KernelPtr prepare_custom(const Request& request) {
    return std::make_unique<ReferenceKernel>(request);
}

}  // namespace tandem::cpu
