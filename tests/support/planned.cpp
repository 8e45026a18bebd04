#include "support/planned.hpp"

#include <fmt/ranges.h>

#include "support/fixtures.hpp"

namespace tandem::test {

Tensor constant(const Shape& shape, DType dtype) {
    return upload(cpu_device(), random(shape, dtype));
}

std::vector<std::string> checked_steps(const Device& device, const Shape& shape,
                                       const std::function<Tensors(Tensor)>& function,
                                       Precision precision, Fusing fusing) {
    const Tensor input = constant(shape);
    const Model model =
        Model::trace([&](const Tensors& x) { return function(x[0]); }, {input.type()});
    const Plan plan = model.compile(guarded(device, {}, fusing),
                                    {.precision = precision, .allow_fallback = false});
    const Tensors fused = plan.run({input});
    const Tensors unfused = model.compile(cpu_device(), {.optimize = false}).run({input});
    const Tolerance tolerance{.of_largest = precision == Precision::f32   ? 1e-5
                                            : precision == Precision::f16 ? 5e-3
                                                                          : 4e-2};
    for (size_t i = 0; i < fused.size(); ++i) {
        EXPECT_EQ(difference(download(fused[i]), download(unfused[i]), tolerance), "")
            << "output " << i;
    }

    std::vector<std::string> steps;
    for (const StepInfo& step : plan.prepare({shape}).steps) {
        const DType dtype = step.output.dtype;
        steps.push_back(fmt::format("{}{}", fmt::join(step.operators, "+"),
                                    is_16_bit_float(dtype) ? " " + to_string(dtype) : ""));
    }
    return steps;
}

}  // namespace tandem::test
