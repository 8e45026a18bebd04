#include "operators/definitions.hpp"
#include "operators/variants.hpp"

namespace tandem::opencl {
namespace {

/// A user's kernel, behind the same base as the built-in ones.
class CLCustomKernel final : public CLKernel {
public:
    CLCustomKernel(CLContext& context, const Request& request) : CLKernel(context) {
        const auto& op = std::get<Custom>(request.op);
        configuration_ = op.kernel->configure(request.inputs, request.output);
        types_.assign(request.inputs.begin(), request.inputs.end());
        types_.push_back(request.output);

        CLProgram program{op.kernel_name, "#line 1\n" + configuration_.source};
        for (const auto& [macro, value] : configuration_.defines) {
            require((macro + value).find('\n') == std::string::npos, "the macro {} is not one line",
                    printable(macro));
            program.source.insert(0, fmt::format("#define {} {}\n", macro, value));
        }
        const auto [x, y, z] = configuration_.items;
        require(Shape{z, y, x}.count() > 0, "the kernel has no items, but its output is not empty");
        const auto group = static_cast<int64_t>(configuration_.required_group);
        require(group == 0 || configuration_.dummy_work_items || x % group == 0,
                "groups of {} do not divide {} items, and dummy work items are off", group, x);
        configure(program, Window::of({z, y, x}), op.kernel_name, configuration_.required_group);
        set_lws_hint(configuration_.lws_hint);
    }

    bool takes_dummy_work_items() const override { return configuration_.dummy_work_items; }

private:
    struct Everything {
        const CLCustomKernel& kernel;
        const Arguments& arguments;

        void bind(ArgumentBinder& binder) const {
            for (size_t i = 0; i < kernel.types_.size(); ++i) {
                const TensorType& type = kernel.types_[i];
                const Window whole = Window::of(type.shape).for_operand(type.shape);
                const Place place =
                    i < arguments.inputs.size() ? arguments.inputs[i] : arguments.output;
                binder(TensorArgument{place, type.dtype, View::dense(whole), whole});
            }
            for (const std::vector<std::byte>& value : kernel.configuration_.arguments) {
                binder.add_bytes(value.data(), value.size());
            }
        }
    };

    void run(const Window& window, const CLQueue& queue,
             const Arguments& arguments) const override {
        set_arguments(Everything{*this, arguments});
        enqueue(queue, *this, window);
    }

    KernelConfiguration configuration_;
    std::vector<TensorType> types_;  ///< The inputs', and then the output's.
};

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const Custom&) {
    return {{"custom", [&] { return std::make_unique<CLCustomKernel>(context, request); }}};
}

}  // namespace tandem::opencl
