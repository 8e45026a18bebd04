// Ragged, small and skinny products from the benchmark networks, by Tandem's CPU backend, OpenBLAS
// and oneDNN in turns. B is a constant, which Tandem and oneDNN may lay out as they like.
#include <cblas.h>
#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <oneapi/dnnl/dnnl.hpp>
#include <random>
#include <tandem/tandem.hpp>
#include <thread>

#include "timing.hpp"

namespace tandem::bench {
namespace {

using Call = std::function<void()>;
using Floats = std::vector<float>;

struct Product {
    const char* source;
    int m;
    int n;
    int k;
};

constexpr Product products[] = {
    {"ResNet-18, classifier", 1, 1000, 512},
    {"ResNet-18, shortcut", 49, 512, 256},
    {"ResNet-50, classifier", 1, 1000, 2048},
    {"ResNet-50, stem", 12544, 64, 147},
    {"ResNet-50, reduction", 49, 512, 2048},
    {"ResNet-50, expansion", 196, 1024, 256},
    {"MobileNetV2, projection", 12544, 16, 32},
    {"MobileNetV2, expansion", 3136, 144, 24},
    {"MobileNetV2, projection", 3136, 24, 144},
    {"MobileNetV2, projection", 49, 160, 960},
    {"MobileNetV3, expansion", 784, 120, 40},
    {"MobileNetV3, projection", 196, 80, 184},
    {"MobileNetV3, squeeze", 1, 240, 960},
    {"EfficientNet, squeeze", 1, 28, 672},
    {"EfficientNet, excitation", 1, 1152, 48},
    {"ViT, scores", 197, 197, 64},
    {"ViT, values", 197, 64, 197},
    {"ViT, projection", 197, 768, 768},
    {"MiniLM, scores", 128, 128, 32},
    {"MiniLM, feed-forward", 128, 384, 1536},
};

Floats random_values(int count) {
    static std::mt19937 engine;
    Floats values(count);
    std::ranges::generate(values, [] { return std::normal_distribution<float>()(engine); });
    return values;
}

Call onednn_call(const Product& p, Floats& a, Floats& b, Floats& c) {
    using dnnl::memory;
    static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    const auto matrix = [](int rows, int columns,
                           memory::format_tag layout = memory::format_tag::ab) {
        return memory::desc({rows, columns}, memory::data_type::f32, layout);
    };
    const memory::desc any = matrix(p.k, p.n, memory::format_tag::any);
#if DNNL_VERSION_MAJOR >= 3
    const dnnl::matmul::primitive_desc chosen(engine, matrix(p.m, p.k), any, matrix(p.m, p.n));
#else
    const dnnl::matmul::primitive_desc chosen({matrix(p.m, p.k), any, matrix(p.m, p.n)}, engine);
#endif
    dnnl::stream stream(engine);
    memory given(matrix(p.k, p.n), engine, b.data());
    memory packed(chosen.weights_desc(), engine);
    dnnl::reorder(given, packed).execute(stream, given, packed);
    const std::unordered_map<int, memory> arguments{
        {DNNL_ARG_SRC, memory(matrix(p.m, p.k), engine, a.data())},
        {DNNL_ARG_WEIGHTS, packed},
        {DNNL_ARG_DST, memory(matrix(p.m, p.n), engine, c.data())}};
    return [stream, arguments, product = dnnl::matmul(chosen)]() mutable {
        product.execute(stream, arguments);
        stream.wait();
    };
}

double microseconds_of(const Call& call) {
    // The last library's threads spin for about a tenth of a second.
    std::this_thread::sleep_for(std::chrono::milliseconds(130));
    std::vector<double> times;
    for (double total = 0; total < 50;) {
        total += times.emplace_back(milliseconds_of(call));
    }
    return 1e3 * median_of(times);
}

/// Prints a row, and gives Tandem's speed over the faster peer's.
double compare(const Device& device, const Product& p) {
    Floats a = random_values(p.m * p.k);
    Floats b = random_values(p.k * p.n);
    std::array<Floats, 2> results{Floats(size_t{1} * p.m * p.n), Floats(size_t{1} * p.m * p.n)};
    const std::vector inputs{Tensor::from(device, {p.m, p.k}, a)};
    const auto product = [&](const std::vector<Tensor>& x) {
        return std::vector{matmul(x[0], Tensor::from(device, {p.k, p.n}, b))};
    };
    const Plan plan = Model::trace(product, {inputs[0].type()}).compile(device);
    const auto openblas = [&] {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p.m, p.n, p.k, 1, a.data(), p.k,
                    b.data(), p.n, 0, results[0].data(), p.n);
    };
    const auto openblas_vector = [&] {
        cblas_sgemv(CblasRowMajor, CblasTrans, p.k, p.n, 1, b.data(), p.n, a.data(), 1, 0,
                    results[0].data(), 1);
    };
    const std::array<Call, 3> calls{p.m == 1 ? Call(openblas_vector) : Call(openblas),
                                    onednn_call(p, a, b, results[1]), [&] { plan.run(inputs); }};

    std::array<std::vector<double>, 3> times;
    for (int round = 0; round < 5; ++round) {
        for (size_t i = 0; i < calls.size(); ++i) {
            times[i].push_back(microseconds_of(calls[i]));
        }
    }
    for (const Floats& result : results) {
        const Tensor error = plan.run(inputs)[0] - Tensor::from(device, {p.m, p.n}, result);
        if (!(max(abs(error)).to_vector<float>()[0] < 2e-5 * std::sqrt(p.k))) {
            throw std::runtime_error("the results differ");
        }
    }
    const size_t faster = median_of(times[0]) < median_of(times[1]) ? 0 : 1;
    std::vector<double> ratios(times[2].size());
    std::ranges::transform(times[faster], times[2], ratios.begin(), std::divides());
    fmt::print("| {}, {} x {} x {} | {:.1f} us | {} {:.1f} | {:.2f}x |\n", p.source, p.m, p.n, p.k,
               median_of(times[2]), faster == 0 ? "OpenBLAS" : "oneDNN", median_of(times[faster]),
               median_of(ratios));
    return median_of(ratios);
}

}  // namespace
}  // namespace tandem::bench

int main() try {
    using namespace tandem::bench;
    const tandem::Device device = tandem::Device::open("cpu");
    double logarithms = 0;
    for (const Product& product : products) {
        logarithms += std::log(compare(device, product));
    }
    fmt::print("| geometric mean | | | {:.2f}x |\n", std::exp(logarithms / std::size(products)));
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "blas_matmul: %s\n", error.what());
    return 2;
}
