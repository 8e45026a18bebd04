#pragma once

#include "operators/definitions.hpp"
#include "operators/variants.hpp"

namespace tandem::opencl {

/// A kernel that is one launch, with a function that binds its arguments. It has its program's
/// name, unless it is given one.
class CLSimpleKernel final : public CLKernel {
public:
    struct Geometry {
        int64_t items;
        size_t required_group = 0;
        int64_t item_cost = 0;
        double term_error = 0;
    };

    CLSimpleKernel(CLContext& context, const CLProgram& program, const Geometry& launch,
                   BindArguments bind, const std::string& name = "")
        : CLSimpleKernel(context, program, Window::flat(launch.items), launch, std::move(bind),
                         name) {}

    /// Over up to three axes, instead of the launch's work-items.
    CLSimpleKernel(CLContext& context, const CLProgram& program, const Window& window,
                   const Geometry& launch, BindArguments bind, const std::string& name = "")
        : CLKernel(context), bind_(std::move(bind)), launch_(launch) {
        configure(program, window, name.empty() ? program.name : name, launch.required_group);
    }

    int64_t item_cost() const override { return launch_.item_cost; }
    double term_error() const override { return launch_.term_error; }

private:
    void run(const Window& window, const CLQueue& queue,
             const Arguments& arguments) const override {
        ArgumentBinder bind = binder();
        bind_(bind, arguments);
        enqueue(queue, *this, window);
    }

    BindArguments bind_;
    Geometry launch_;
};

inline KernelPtr simple_kernel(CLContext& context, const CLProgram& program,
                               const CLSimpleKernel::Geometry& launch, BindArguments bind,
                               const std::string& name = "") {
    return std::make_unique<CLSimpleKernel>(context, program, launch, std::move(bind), name);
}

/// A built-in program, with the index type that a request needs.
inline CLProgram program_for(const std::string& name, const Request& request) {
    CLProgram program = CLProgram::built_in(name);
    define_index(program, request);
    return program;
}

}  // namespace tandem::opencl
