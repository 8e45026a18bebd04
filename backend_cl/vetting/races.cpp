#include "vetting/races.hpp"

#include "operators/cl_simple_kernel.hpp"
#include "vetting/test_bench.hpp"
#include "vetting/tuning_clock.hpp"

namespace tandem::opencl {
namespace {

constexpr int race_rounds = 4;
constexpr double least_seconds = 1e-9;

DeviceVerdict time_multiply_adds(CLContext& context, bool is_fused) {
    const int64_t items = int64_t{1024} * context.options.compute_units;
    cl_int turns = 4;
    const KernelPtr kernel =
        simple_kernel(context, CLProgram::built_in("peak"), {items},
                      [&](ArgumentBinder& bind, const Arguments& a) {
                          bind(a.output, turns, cl_int{is_fused}, cl_float2{{1, 1}});
                      });
    std::vector<float> sums(items);
    const BufferPtr output = context.backend.allocate(items * sizeof(float));
    output->write(0, std::as_bytes(std::span(sums)));
    const auto seconds = [&] {
        const Stopwatch stopwatch(tuning_clock);
        kernel->run({{}, {output.get()}});
        context.queue.finish();
        return std::max(stopwatch.seconds(), least_seconds);
    };
    while (std::min(seconds(), seconds()) < 1e-3 && turns < 1 << 14) {
        turns *= 4;
    }
    double least = seconds();
    for (int round = 1; round < race_rounds; ++round) {
        least = std::min(least, seconds());
    }
    output->read(0, std::as_writable_bytes(std::span(sums)));
    const bool is_right = std::ranges::count(sums, static_cast<float>(32 * turns)) == items;
    return {.passed = is_right,
            .gflop_per_s = is_right ? 64e-9 * turns * static_cast<double>(items) / least : 0};
}

/// A kernel on its bench, with the least time that it has taken.
struct Runner {
    TestBench& bench;
    KernelPtr kernel;
    double seconds = INFINITY;

    void run() {
        seconds = std::min(seconds, std::max(bench.seconds_of(*kernel, 2), least_seconds));
    }
    double gflop_per_s() const { return 1e-9 * bench.request().cost().operations / seconds; }
};

DeviceVerdict duel(Runner& own, Runner& rival, const std::string& rivals_name) {
    for (int round = 0; round < race_rounds; ++round) {
        own.run();
        rival.run();
    }
    return {.passed = own.seconds <= rival.seconds,
            .detail = fmt::format("it has {:.2g} times the speed of {}",
                                  rival.seconds / own.seconds, rivals_name),
            .gflop_per_s = own.gflop_per_s()};
}

/// Says that the second input is constant, for a bench to give it values.
std::vector<ConstantPtr> weights_among(TensorTypes inputs) {
    return {nullptr, std::make_shared<Constant>(inputs[1], nullptr)};
}

}  // namespace

Peak Peak::of(CLContext& context) {
    const auto verdict_on = [&](const char* subject, bool is_fused) {
        const auto kind = DeviceVerdict::Kind::probe;
        std::optional<DeviceVerdict> verdict = context.verdicts.known(kind, subject);
        if (!verdict) {
            verdict = time_multiply_adds(context, is_fused);
            verdict->kind = kind;
            verdict->subject = subject;
            context.verdicts.record(*verdict, true);
        }
        return *verdict;
    };
    return {verdict_on("fma", true), verdict_on("mad", false)};
}

DeviceVerdict race_variants(CLContext& context, Backend& reference, const std::string& race,
                            const Request& like, double peak, const Choose& choose) {
    // A unit is 256 rows or one head. The race takes half a millisecond at the peak.
    constexpr double gflop_in_a_unit = 0.134;
    const auto units = static_cast<int64_t>(std::clamp(peak * 5e-4 / gflop_in_a_unit, 1.0, 64.0));
    const bool attends = std::holds_alternative<Attention>(like.op);
    const Op op = attends ? Op(Attention{0.125F}) : MatMul{};
    std::vector<TensorType> inputs{{like.inputs[0].dtype, {256 * units, 512}},
                                   {like.inputs[1].dtype, {512, 512}}};
    if (attends) {
        inputs.assign(3, {like.inputs[0].dtype, {1, 2 * units, 512, 64}});
    } else if (is_integer(inputs[0].dtype)) {
        inputs.push_back({DType::i32});
    }
    const TensorType output = infer(op, inputs);
    TestBench bench(context.backend, reference,
                    {op,
                     inputs,
                     output,
                     {},
                     attends ? std::vector<ConstantPtr>() : weights_among(inputs),
                     like.allows_coarse_products});

    Variants others = variants_for(context, bench.request());
    const auto first = std::ranges::find(others, race, &Variant::race);
    if (first == others.end()) {
        return {};
    }
    Runner own{bench, first->build()};
    others.erase(others.begin(), first);
    std::erase_if(others, [&](const Variant& variant) { return variant.race == race; });
    Runner rival{bench, choose(bench.request(), others)};
    return duel(own, rival, rival.kernel->name());
}

DeviceVerdict race_cpu(Backend& device, Backend& cpu, double peak) {
    const Op op = Conv{{.pads = {1, 1, 1, 1}, .layout = Layout::channels_last}};
    const std::vector<TensorType> inputs{
        {DType::f32, {1, 56, 56, 128}}, {DType::f32, {128, 128, 3, 3}}, {DType::f32, {128}}};
    const TensorType output = infer(op, inputs);
    const std::vector<ConstantPtr> constants = weights_among(inputs);
    const Request request{op, inputs, output, {}, constants};

    TestBench on_cpu(cpu, cpu, request);
    Runner rival{on_cpu, cpu.prepare(on_cpu.request())};
    rival.run();
    rival.run();
    // That is beyond doubt, and saves building a program.
    if (peak > 8 * rival.gflop_per_s()) {
        return {.passed = true,
                .detail = fmt::format("its peak is {:.0f} times the speed of the CPU",
                                      peak / rival.gflop_per_s())};
    }
    TestBench on_device(device, cpu, request);
    Runner own{on_device, device.prepare(on_device.request())};
    return duel(own, rival, "the CPU");
}

}  // namespace tandem::opencl
