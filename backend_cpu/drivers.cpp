#include "drivers.hpp"

namespace tandem::cpu {
namespace {

class FunctionKernel final : public Kernel {
public:
    FunctionKernel(const char* name, std::function<void(const Arguments&)> run)
        : name_(name), run_(std::move(run)) {}

    std::string name() const override { return name_; }
    void run(const Arguments& arguments) const override { run_(arguments); }

private:
    const char* name_;
    std::function<void(const Arguments&)> run_;
};

}  // namespace

KernelPtr kernel_of(const char* name, std::function<void(const Arguments&)> run) {
    return std::make_unique<FunctionKernel>(name, std::move(run));
}

}  // namespace tandem::cpu
