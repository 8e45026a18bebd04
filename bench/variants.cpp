// variants MODEL SHAPE f32|tf32|f16 COUNT [SHARD SHARDS]
// Times the first COUNT variants of each distinct step of a model with one input, by the device's
// clock. The static tables are fitted to this. With a shard, it only builds that share of the
// programs.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "checksum.hpp"
#include "cl_device.hpp"
#include "config_id.hpp"
#include "operators/gemm_problem.hpp"
#include "plan_state.hpp"
#include "text.hpp"

namespace tandem::bench {
namespace {

/// "M N K PRODUCTS" for a product.
std::string sizes_of(const Request& request) {
    const auto* conv = std::get_if<Conv>(&request.op);
    if (conv == nullptr && !std::holds_alternative<MatMul>(request.op)) {
        return "";
    }
    const opencl::GemmProblem problem =
        conv != nullptr ? opencl::convolution_problem(request, conv->geometry(request.inputs))
                        : opencl::matmul_problem(request);
    return fmt::format("{} {} {} {}", problem.m, problem.n, problem.k, problem.batch.steps());
}

double microseconds_of(Backend& backend, Timer& timer, const Kernel& kernel, const Request& request,
                       Arguments arguments) {
    std::vector<BufferPtr> held{backend.allocate(kernel.workspace_bytes())};
    std::vector<Place> inputs(arguments.inputs.begin(), arguments.inputs.end());
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i].buffer == nullptr && kernel.reads(i)) {
            inputs[i] = {held.emplace_back(request.constant(i)->on(backend)).get()};
        }
    }
    arguments.inputs = inputs;
    arguments.workspace = {held[0].get()};
    std::array<double, 5> times{};
    std::ranges::generate(times, [&] { return timer.seconds_of(kernel, arguments); });
    std::ranges::sort(times);
    return 1e6 * times[times.size() / 2];
}

void run(const std::vector<std::string>& words) {
    const Device device = Device::open();
    auto& backend = dynamic_cast<opencl::CLBackend&>(backend_of(device));
    const Model model = Model::load(words.at(1));
    Shape shape;
    for (const std::string& extent : split(words.at(2), "x")) {
        shape.push_back(std::stoll(extent));
    }
    const Precision precision = words.at(3) == "f16" ? Precision::f16
                                : words[3] == "tf32" ? Precision::tf32
                                                     : Precision::f32;
    const size_t count = std::stoul(words.at(4));
    const size_t shards = words.size() > 5 ? std::stoul(words.at(6)) : 0;
    const Tensor input =
        cast(sin(cast(cumsum(Tensor::full(device, {DType::i32, shape}, 1), -1), DType::f32)),
             model.inputs().at(0).dtype);

    const auto timer = backend.make_timer();
    std::set<std::string> seen;
    const auto time_each = [&](const Step& step, const StepInfo& /*info*/,
                               const Arguments& arguments) {
        Request request = step.task.request();
        const std::string id = config_id(request);
        request.constants = shards > 0 ? std::span<const ConstantPtr>() : request.constants;
        opencl::Variants variants =
            seen.insert(id).second ? variants_for(backend.context(), request) : opencl::Variants();
        variants.resize(std::min(variants.size(), count));
        for (const opencl::Variant& variant : variants) {
            if (shards == 0) {
                fmt::print("{}\t{}\t{}\t{:.2f}\n", id, sizes_of(request), variant.name,
                           microseconds_of(backend, *timer, *variant.build(), request, arguments));
            } else if (checksum(variant.name.substr(0, variant.name.find(" split"))) % shards ==
                       std::stoul(words[5])) {
                variant.build();
            }
        }
        step.kernel->run(arguments);
    };
    Internals::of(model.compile(device, {.precision = precision}))
        .run({input}, {.runner = {time_each}});
}

}  // namespace
}  // namespace tandem::bench

int main(int argc, char** argv) try {
    tandem::bench::run({argv, argv + argc});
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "variants MODEL SHAPE PRECISION COUNT: %s\n", error.what());
    return 2;
}
