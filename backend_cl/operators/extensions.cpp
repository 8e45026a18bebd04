#include "operators/extensions.hpp"

#include "operators/cl_simple_kernel.hpp"
#include "operators/probe.hpp"

namespace tandem::opencl {
namespace {

void use_shuffles(const CLDeviceOptions& device, CLProgram& program) {
    program.define("SHUFFLES");
    use_newest_language(device, program);
}

/// OpenCL does not promise that a sub-group is a run of neighbouring work-items.
bool probe_shuffles(CLContext& context) {
    const size_t group = std::min(context.tuning.group_items, context.options.max_group);
    const auto items = static_cast<int64_t>(std::max<size_t>(group / 2, 1));
    const TensorType type{DType::f32, {4 * items}};
    CLProgram program = CLProgram::built_in("shuffle_probe");
    use_shuffles(context.options, program.define("ITEMS", items).define("GROUP", group));
    const KernelPtr kernel = simple_kernel(
        context, program, {4 * items, group},
        [](ArgumentBinder& bind, const Arguments& a) { bind(a.inputs[0], a.output); });
    const auto elements = [&](size_t tensor, int64_t i) {
        double sum = 0;
        for (int64_t other = i - i % items; other < i - i % items + items; ++other) {
            sum += scattered(other);
        }
        return tensor == 0 ? scattered(i) : sum;
    };
    return gives(context.backend, *kernel, {Softmax{}, {&type, 1}, type}, elements);
}

}  // namespace

bool has_half_arithmetic(const CLDeviceOptions& device) {
    return device.has_extension("cl_khr_fp16") || device.target.compute_capability() >= 70;
}

bool has_integer_dot_product(const CLDeviceOptions& device) {
    return device.has_extension("cl_khr_integer_dot_product") ||
           device.target.compute_capability() >= 61;
}

void use_newest_language(const CLDeviceOptions& device, CLProgram& program) {
    if (device.version >= CLVersion::cl20 && device.target.compute_capability() == 0) {
        program.language = device.version == CLVersion::cl30 ? "CL3.0" : "CL2.0";
    }
}

void define_rows(CLContext& context, CLProgram& program, size_t items, size_t group) {
    program.define("ITEMS", items).define("GROUP", group);
    if (context.options.target.compute_capability() >= 70 && group >= 32) {
        program.define("WARP_SHUFFLES");  // PTX says which work-items make a warp.
    } else if (context.options.has_extension("cl_khr_subgroup_shuffle") &&
               context.verdicts.works("shuffles", [&] { return probe_shuffles(context); })) {
        use_shuffles(context.options, program);
    }
}

}  // namespace tandem::opencl
