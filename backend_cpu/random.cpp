// kernels/random.cl does the same sums and products in the same order.
#include <algorithm>
#include <bit>
#include <cmath>

#include "drivers.hpp"

namespace tandem::cpu {
namespace {

using PhiloxWords = std::array<std::uint32_t, 4>;

PhiloxWords philox(std::uint64_t key, std::uint64_t index, std::uint64_t stream) {
    const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
    PhiloxWords x{low(index), low(index >> 32), low(stream), low(stream >> 32)};
#pragma GCC unroll 10
    for (std::uint32_t round = 0; round < 10; ++round) {
        const std::uint64_t a = std::uint64_t{0xd2511f53} * x[0];
        const std::uint64_t b = std::uint64_t{0xcd9e8d57} * x[2];
        x = {low(b >> 32) ^ x[1] ^ (low(key) + round * 0x9e3779b9), low(b),
             low(a >> 32) ^ x[3] ^ (low(key >> 32) + round * 0xbb67ae85), low(a)};
    }
    return x;
}

float fraction_of(std::uint32_t bits) { return static_cast<float>(bits >> 8) * 0x1p-24F; }

/// sqrt(-2 log(u)), where u is in (0, 1].
float radius_of(std::uint32_t bits) {
    const auto u = std::bit_cast<std::int32_t>((static_cast<float>(bits) + 0.5F) * 0x1p-32F);
    const std::int32_t exponent = (u - 0x3f3504f3) >> 23;
    const float f = std::bit_cast<float>(u - exponent * (1 << 23)) - 1.0F;
    float sum = 0.0863437664F;
    for (const float term : {-0.141990166F, 0.149093745F, -0.165829265F, 0.199629129F,
                             -0.250013645F, 0.333340005F, -0.499999943F, 1.0F}) {
        sum = sum * f + term;
    }
    const float half = std::abs(sum * f + static_cast<float>(exponent) * 0.693147181F);
    // Newton's method for the reciprocal of the root.
    auto y = std::bit_cast<float>(0x5f3759df - (std::bit_cast<std::int32_t>(half + half) >> 1));
    for (int i = 0; i < 3; ++i) {
        y = y * (1.5F - half * y * y);
    }
    return (half + half) * y;
}

/// Of a fraction of a quarter turn.
float sine_of(float fraction) {
    const float angle = fraction * 1.57079633F;
    float sum = -2.3856245e-8F;
    for (const float term :
         {2.75235197e-6F, -0.000198408315F, 0.00833333082F, -0.166666666F, 1.0F}) {
        sum = sum * (angle * angle) + term;
    }
    return sum * angle;
}

std::array<float, 4> numbers_of(const PhiloxWords& words, bool normal) {
    std::array<float, 4> numbers{};
    std::ranges::transform(words, numbers.begin(), fraction_of);
    for (size_t i = 0; normal && i < 4; i += 2) {
        // The two low bits choose the quadrant.
        const auto signed_by = [&](int bit, float x) {
            return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) ^
                                        words[i + 1] >> bit << 31);
        };
        const float radius = radius_of(words[i]);
        numbers[i] = signed_by(0, radius * sine_of(1.0F - numbers[i + 1]));
        numbers[i + 1] = signed_by(1, radius * sine_of(numbers[i + 1]));
    }
    return numbers;
}

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const Random& op) {
    const int64_t count = request.output.shape.count();
    return kernel_of("philox", [=](const Arguments& arguments) {
        const std::uint64_t key = *address<std::uint64_t>(arguments.inputs[0]);
        context.threads.split(Window::flat(ceil_div(count, 4)), 64, [&](const Window& piece) {
            for (int64_t i = piece[0].start; i < piece[0].end; ++i) {
                std::copy_n(numbers_of(philox(key, i, op.stream), op.normal).begin(),
                            std::min<int64_t>(count - 4 * i, 4),
                            address<float>(arguments.output) + 4 * i);
            }
        });
    });
}

}  // namespace tandem::cpu
