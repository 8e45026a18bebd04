// The FFT, and random numbers.
#include "operators/cl_simple_kernel.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {

KernelPtr op_kernel(CLContext& context, const Request& request, const Fft& op) {
    const auto& [dtype, shape] = request.output;
    const int64_t length = shape[-2];
    const BufferPtr twiddles = context.backend.allocate(2 * length * size_of(dtype));
    const std::vector<double> roots = op.twiddles(length);
    const std::vector<float> narrowed(roots.begin(), roots.end());
    twiddles->write(0, dtype == DType::f64 ? std::as_bytes(std::span(roots))
                                           : std::as_bytes(std::span(narrowed)));

    // A pass is bound by memory or by its launch, so small radices are joined.
    std::vector<int64_t> radices;
    for (const int64_t radix : Fft::radices(length)) {
        if (!radices.empty() && radices.back() * radix <= Fft::largest_radix) {
            radices.back() *= radix;
        } else {
            radices.push_back(radix);
        }
    }

    CLProgram program = program_for("fft", request);
    program.define("T", type_name(dtype));
    Pipeline pipeline(context.backend, request);
    Pipeline::Slot source = 0;
    int64_t stride = length;
    for (const int64_t radix : radices) {
        stride /= radix;
        const cl_long4 sizes{{length, radix, stride, shape.count() / 2}};
        KernelPtr pass = simple_kernel(
            context, program, {sizes.s[3]}, [=](ArgumentBinder& bind, const Arguments& a) {
                bind(a.inputs[0], Place{twiddles.get()}, a.output, sizes);
            });
        if (stride == 1) {
            pipeline.add_output(std::move(pass), {source});
        } else {
            source = pipeline.add(std::move(pass), {source}, request.output);
        }
    }
    return pipeline.finish();
}

KernelPtr op_kernel(CLContext& context, const Request& request, const Random& op) {
    const cl_long4 sizes{{request.output.shape.count(), op.stream, op.normal ? 1 : 0, 0}};
    return simple_kernel(
        context, program_for("random", request), {ceil_div(sizes.s[0], 4)},
        [sizes](ArgumentBinder& bind, const Arguments& a) { bind(a.inputs[0], a.output, sizes); });
}

}  // namespace tandem::opencl
