// Eager square products on the CPU, each in turns with as many multiply-adds in registers. The
// turns are single products, since a shared host's speed changes within a second.
#include <fmt/format.h>

#include <atomic>
#include <cmath>
#include <random>
#include <tandem/tandem.hpp>
#include <thread>

#include "timing.hpp"

namespace tandem::bench {
namespace {

using std::int64_t;

constexpr int chains = 12;  // More than any processor's latency times its pipes.
constexpr int rounds = 20'000;

template <class Vector>
__attribute__((always_inline)) inline double burn() {
    volatile float seed = 0.5F;
    const Vector factor = Vector{} + seed;
    Vector sums[chains];
    for (int i = 0; i < chains; ++i) {
        sums[i] = factor * static_cast<float>(i);
    }
    for (int round = 0; round < rounds; ++round) {
        for (Vector& sum : sums) {
            sum = sum * factor + factor;
        }
    }
    Vector total{};
    for (const Vector& sum : sums) {
        total += sum;
    }
    seed = total[0];
    return 2.0 * rounds * chains * sizeof(Vector) / sizeof(float);
}

using Floats4 = float __attribute__((vector_size(16)));
double burn_128() { return burn<Floats4>(); }

#if defined(__x86_64__)
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));
__attribute__((target("avx2,fma"))) double burn_256() { return burn<Floats8>(); }
__attribute__((target("avx512f"))) double burn_512() { return burn<Floats16>(); }
#endif

/// The GFLOP/s of about so many operations. Only the time for which a thread works is counted.
double peak_rate(const DeviceInfo& cpu, double operations) {
    double (*piece)() = burn_128;
#if defined(__x86_64__)
    piece = cpu.target == "avx512" ? burn_512 : cpu.target == "avx2" ? burn_256 : piece;
#endif
    std::atomic<double> rate = 0;
    std::vector<std::jthread> workers(cpu.compute_units);
    for (std::jthread& worker : workers) {
        worker = std::jthread([&] {
            double done = 0;
            const double ms = milliseconds_of([&] {
                while (done < operations / cpu.compute_units) {
                    done += piece();
                }
            });
            rate += done / ms / 1e6;
        });
    }
    workers.clear();
    return rate;
}

/// One element of each row, against a sum in f64.
bool is_product(const std::vector<float>& c, const std::vector<float>& a,
                const std::vector<float>& b, int64_t n) {
    for (int64_t row = 0; row < n; ++row) {
        const int64_t column = row * 7919 % n;
        double exact = 0;
        for (int64_t k = 0; k < n; ++k) {
            exact += static_cast<double>(a[row * n + k]) * b[k * n + column];
        }
        if (!(std::abs(c[row * n + column] - exact) < 2e-5 * std::sqrt(n))) {
            return false;
        }
    }
    return true;
}

bool race(const Device& cpu, int64_t n, int turns) {
    std::mt19937 engine;
    std::vector<float> a(n * n);
    std::vector<float> b(n * n);
    for (auto* values : {&a, &b}) {
        std::ranges::generate(*values, [&] { return std::normal_distribution<float>()(engine); });
    }
    const Tensor x = Tensor::from(cpu, {n, n}, a);
    const Tensor y = Tensor::from(cpu, {n, n}, b);
    if (!is_product(matmul(x, y).to_vector<float>(), a, b, n)) {
        fmt::print(stderr, "the product of size {} is wrong\n", n);
        return false;
    }

    const double operations = 2 * std::pow(n, 3);
    std::vector<double> ours;
    std::vector<double> peak;
    std::vector<double> ratios;
    for (int turn = 0; turn < turns; ++turn) {
        matmul(x, y);  // It wakes the workers.
        ours.push_back(operations / milliseconds_of([&] { matmul(x, y); }) / 1e6);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));  // They stop spinning.
        peak.push_back(peak_rate(cpu.info(), operations));
        ratios.push_back(ours.back() / peak.back());
    }
    fmt::print("| matmul {}^3 | {:.3g} GFLOP/s | FMA peak {:.3g} | {:.2f}x |\n", n, median_of(ours),
               median_of(peak), median_of(ratios));
    fmt::print(
        "| the same, in each side's quickest turn | {:.3g} GFLOP/s | FMA peak {:.3g} | {:.2f}x |\n",
        std::ranges::max(ours), std::ranges::max(peak),
        std::ranges::max(ours) / std::ranges::max(peak));
    return true;
}

}  // namespace
}  // namespace tandem::bench

int main() {
    const tandem::Device cpu = tandem::Device::open("cpu");
    return tandem::bench::race(cpu, 1024, 151) && tandem::bench::race(cpu, 2048, 31) ? 0 : 1;
}
