#include "fma_peak.hpp"

#include <benchmark/benchmark.h>

#include <atomic>
#include <thread>
#include <vector>

namespace tandem::bench {
namespace {

constexpr int chains = 12;  // More than any processor's latency times its pipes.
constexpr int rounds = 200'000;

template <class Vector>
__attribute__((always_inline)) inline double burn() {
    float seed = 0.5F;
    benchmark::DoNotOptimize(seed);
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
    benchmark::DoNotOptimize(seed);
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

}  // namespace

double burn_multiply_adds([[maybe_unused]] std::string_view isa, int threads) {
    double (*piece)() = burn_128;
#if defined(__x86_64__)
    piece = isa == "avx512" ? burn_512 : isa == "avx2" ? burn_256 : piece;
#endif
    // Threads take pieces as they come, so that one that starts late does not lower the result.
    std::atomic<int> pieces = 100 * threads;
    std::atomic<double> operations = 0;
    {
        std::vector<std::jthread> workers(threads);
        for (std::jthread& worker : workers) {
            worker = std::jthread([&] {
                while (pieces-- > 0) {
                    operations += piece();
                }
            });
        }
    }
    return operations;
}

}  // namespace tandem::bench
