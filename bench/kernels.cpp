// Single operators on the device that TANDEM_DEVICE names. Each result is checked before it is
// timed.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <tandem/tandem.hpp>

namespace tandem::bench {
namespace {

using benchmark::State;
using std::int64_t;
using Tensors = std::vector<Tensor>;

const Device* device = nullptr;

/// A long prime period, which no row or tile shares, is quicker than a gigabyte of draws.
constexpr int64_t period = 1'000'003;

bool on_gpu() { return device->info().kind == DeviceKind::opencl_gpu; }

template <class T>
std::vector<T> random_values(int64_t count) {
    static std::mt19937_64 engine;

    std::vector<T> values(count);
    std::generate_n(values.begin(), std::min(count, period), [] {
        return std::is_integral_v<T> ? static_cast<T>(engine())
                                     : static_cast<T>(std::normal_distribution<float>()(engine));
    });
    for (int64_t at = period; at < count; at += period) {
        std::copy_n(values.begin(), std::min(period, count - at), values.begin() + at);
    }
    return values;
}

/// The host's clock round a call and the wait for it. `work` is reported as a rate.
void time_calls(State& state, bool correct, const char* unit, double work,
                const std::function<void()>& call) {
    if (!correct) {
        state.SkipWithError("the result is wrong");
        return;
    }
    for ([[maybe_unused]] auto iteration : state) {
        call();
        device->finish();
    }
    state.counters[unit] = benchmark::Counter(work, benchmark::Counter::kIsIterationInvariantRate);
}

/// What an eager call costs in itself.
void small_add(State& state) {
    const Tensor x = Tensor::from(*device, {16}, random_values<float>(16));
    time_calls(state, (x + x).to_vector<float>()[15] == 2 * x.to_vector<float>()[15], "calls", 1,
               [&] { add(x, x); });
}

/// An eager call, so B is packed each time.
void square_matmul(State& state) {
    const int64_t n = state.range();
    const auto a = random_values<float>(n * n);
    const auto b = random_values<float>(n * n);
    const Tensor x = Tensor::from(*device, {n, n}, a);
    const Tensor y = Tensor::from(*device, {n, n}, b);
    const auto c = matmul(x, y).to_vector<float>();
    bool correct = true;
    for (int64_t row = 0; row < n; ++row) {
        const int64_t column = row * 7919 % n;
        double exact = 0;
        for (int64_t k = 0; k < n; ++k) {
            exact += static_cast<double>(a[row * n + k]) * b[k * n + column];
        }
        correct = correct && std::abs(c[row * n + column] - exact) < 2e-5 * std::sqrt(n);
    }
    time_calls(state, correct, "FLOP", 2 * std::pow(n, 3), [&] { matmul(x, y); });
}

/// A plan: the size, the DType, and whether B is a constant.
void planned_matmul(State& state) {
    const int64_t n = state.range(0);
    const auto dtype = static_cast<DType>(state.range(1));
    const auto matrix = [&] {
        return cast(Tensor::from(*device, {n, n}, random_values<float>(n * n)), dtype);
    };
    const Tensor b = matrix();
    const Tensors inputs = state.range(2) != 0 ? Tensors{matrix()} : Tensors{matrix(), b};
    const auto product = [&](const Tensors& x) -> Tensors {
        return {matmul(x[0], x.size() > 1 ? x[1] : b)};
    };
    const Plan plan = Model::trace(product, std::vector(inputs.size(), b.type())).compile(*device);
    time_calls(state, check(plan, inputs).passed, "FLOP", 2 * std::pow(n, 3),
               [&] { plan.run(inputs); });
}

/// An operator on a matrix of 1 GB on a GPU, whose rows have `range(0)` elements. A strip along the
/// axis `across` gives a strip of the result along `to`, and that is checked against the CPU's.
void streaming(State& state, Tensor (*operation)(const Tensor&), int across, int to) {
    const int64_t count = int64_t{1} << (on_gpu() ? 28 : 24);

    const Tensor drawn = Tensor::from(*device, {1, period}, random_values<float>(period));
    const Tensor values =
        slice(reshape(broadcast_to(drawn, {count / period + 1, period}), {-1}), {{0, 0, count}});
    const Tensor x = reshape(values, {-1, state.range(0)});
    const Plan plan =
        Model::trace([&](const Tensors& in) -> Tensors { return {operation(in[0])}; }, {x.type()})
            .compile(*device);
    const Tensor y = plan.run({x})[0];
    const Device cpu = Device::open("cpu");
    const Tensor expected = operation(slice(x, {{across, -8}}).to(cpu));
    const Tensor error = max(abs(slice(y, {{to, -8}}).to(cpu) - expected)) / max(abs(expected));
    time_calls(state, error.to_vector<float>()[0] < 1e-5, "bytes",
               static_cast<double>(x.type().bytes() + y.type().bytes()), [&] { plan.run({x}); });
}

/// Rows of `range(0)` elements that fill 1 GB on a GPU and 256 MB elsewhere. With `range(1)` set,
/// the second input is one row.
template <class T, class Operator>
void elementwise(State& state) {
    const int64_t width = state.range(0);
    const int64_t rows =
        (int64_t{1} << (on_gpu() ? 30 : 28)) / static_cast<int64_t>(sizeof(T)) / width | 1;
    const Shape second = state.range(1) != 0 ? Shape{width} : Shape{rows, width};
    const auto a = random_values<T>(rows * width);
    const auto b = random_values<T>(second.count());
    const Tensor x = Tensor::from(*device, {rows, width}, a);
    const Tensor y = Tensor::from(*device, second, b);
    const std::vector<T> c = Tensor(Operator{}(x, y)).to_vector<T>();
    bool correct = true;
    std::vector<T> expected(width);
    for (int64_t at = 0; at < rows * width; at += width) {
        std::transform(&a[at], &a[at] + width, &b[at % std::ssize(b)], expected.begin(),
                       Operator{});
        correct = correct && std::equal(expected.begin(), expected.end(), &c[at]);
    }
    time_calls(state, correct, "bytes", static_cast<double>((2 * a.size() + b.size()) * sizeof(T)),
               [&] { Operator{}(x, y); });
}

/// A channels-last layer in a plan: size, input and output channels, kernel, and whether it is
/// depthwise. The batch is 32 on a GPU and 1 elsewhere.
void convolution(State& state) {
    const int64_t side = state.range(0);
    const int64_t kernel = state.range(3);
    const int64_t groups = state.range(4) != 0 ? state.range(1) : 1;
    const Shape images{on_gpu() ? 32 : 1, side, side, state.range(1)};
    const Shape filters{state.range(2), state.range(1) / groups, kernel, kernel};
    const Tensor weights = Tensor::from(*device, filters, random_values<float>(filters.count()));
    const Tensors inputs{Tensor::from(*device, images, random_values<float>(images.count()))};
    const ConvOptions options{
        .groups = groups, .auto_pad = AutoPad::same_upper, .layout = Layout::channels_last};
    const auto layer = [&](const Tensors& x) -> Tensors {
        return {relu(conv(x[0], weights, {}, options))};
    };
    const Plan plan = Model::trace(layer, {inputs[0].type()}).compile(*device);
    const int64_t operations = 2 * images[0] * side * side * filters.count();
    time_calls(state, check(plan, inputs).passed, "FLOP", static_cast<double>(operations),
               [&] { plan.run(inputs); });
}

void register_benchmarks() {
    const auto add = [](const char* name, void (*function)(State&)) {
        return benchmark::RegisterBenchmark(name, function)
            ->UseRealTime()
            ->Unit(benchmark::kMillisecond);
    };
    const auto add_elementwise = [&](const char* name, void (*function)(State&)) {
        // With a fixed count, the inputs are made and checked only once.
        add(name, function)->ArgsProduct({{1024, 1001}, {0, 1}})->Iterations(on_gpu() ? 200 : 10);
    };
    add("small_add", small_add);
    add("matmul", square_matmul)->Arg(256)->Arg(1024)->Arg(on_gpu() ? 4096 : 2048);
    for (const DType dtype : {DType::f32, DType::f16}) {
        for (const int constant : {1, 0}) {
            add("planned_matmul", planned_matmul)
                ->Args({on_gpu() ? 4096 : 1024, static_cast<int>(dtype), constant})
                ->Iterations(on_gpu() ? 200 : 10);
        }
    }
    const auto add_streaming = [&](const char* name, Tensor (*operation)(const Tensor&), int across,
                                   int to) {
        benchmark::RegisterBenchmark(name, streaming, operation, across, to)
            ->UseRealTime()
            ->Unit(benchmark::kMillisecond)
            ->Arg(128)
            ->Arg(16384)
            ->Iterations(50);
    };
    add_streaming("softmax", [](const Tensor& x) { return softmax(x); }, 0, 0);
    add_streaming("layer_norm", [](const Tensor& x) { return layer_norm(x); }, 0, 0);
    add_streaming("sum_rows", [](const Tensor& x) { return sum(x, {1}); }, 0, 0);
    add_streaming("sum_columns", [](const Tensor& x) { return sum(x, {0}); }, 1, 0);
    add_streaming("transpose", [](const Tensor& x) { return transpose(x, {1, 0}); }, 0, 1);
    add_elementwise("add_f32", elementwise<float, std::plus<>>);
    add_elementwise("and_u8", elementwise<std::uint8_t, std::bit_and<>>);
    add_elementwise("xor_i32", elementwise<std::int32_t, std::bit_xor<>>);
    add("conv", convolution)
        ->Args({56, 64, 64, 3, 0})
        ->Args({56, 64, 256, 1, 0})
        ->Args({14, 256, 256, 3, 0})
        ->Args({14, 1024, 256, 1, 0})
        ->Args({7, 512, 512, 3, 0})
        ->Args({112, 16, 96, 1, 0})
        ->Args({56, 144, 144, 3, 1})
        ->Args({14, 672, 672, 5, 1});
}

}  // namespace
}  // namespace tandem::bench

int main(int argc, char** argv) {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
        return 2;
    }
    const tandem::Device device = tandem::Device::open();
    tandem::bench::device = &device;
    benchmark::AddCustomContext("device", device.info().name);
    tandem::bench::register_benchmarks();
    benchmark::RunSpecifiedBenchmarks();
    benchmark::Shutdown();
    return 0;
}
