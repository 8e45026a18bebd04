#include "fallback.hpp"

#include <deque>

#include "stepwise.hpp"

namespace tandem {
namespace {

class FallbackKernel final : public Kernel {
public:
    FallbackKernel(const Device& cpu, const Request& request)
        : cpu_(cpu),
          kernel_(backend_of(cpu).prepare(request)),
          inputs_(request.inputs.begin(), request.inputs.end()),
          output_(request.output) {}

    std::string name() const override { return "cpu " + kernel_->name(); }
    int launches() const override { return 0; }
    bool reads(size_t input) const override { return kernel_->reads(input); }

    void run(const Arguments& arguments) const override {
        std::deque<HostBuffer> copies;
        std::vector<Place> places(inputs_.size());
        for (size_t i = 0; i < inputs_.size(); ++i) {
            if (reads(i)) {
                places[i].buffer = &copies.emplace_back(inputs_[i].bytes());
                arguments.inputs[i].buffer->read(arguments.inputs[i].offset, copies.back().bytes());
            }
        }
        HostBuffer output(output_.bytes());
        HostBuffer fault(sizeof(int64_t));
        std::ranges::fill(fault.bytes(), std::byte{0});
        backend_of(cpu_).run_once(*kernel_, places, {&output}, {&fault});
        if (arguments.fault.buffer != nullptr) {
            arguments.fault.buffer->write(arguments.fault.offset, fault.bytes());
        }
        arguments.output.buffer->write(arguments.output.offset, output.bytes());
    }

private:
    Device cpu_;
    KernelPtr kernel_;
    std::vector<TensorType> inputs_;
    TensorType output_;
};

}  // namespace

KernelPtr prepare_fallback(Backend& device, const Device& cpu, const Request& request) {
    if (std::holds_alternative<Fused>(request.op)) {
        return prepare_stepwise(device, request, [&](const Request& step) {
            return prepare_fallback(device, cpu, step);
        });
    }
    return std::make_unique<FallbackKernel>(cpu, request);
}

}  // namespace tandem
