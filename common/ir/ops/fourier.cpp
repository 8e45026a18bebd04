#include "ops/fourier.hpp"

#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "fail.hpp"

namespace tandem {

std::vector<int64_t> Fft::radices(int64_t length) {
    const int twos = length > 0 ? std::countr_zero<size_t>(length) : 0;
    length >>= twos;
    std::vector<int64_t> found;
    for (int64_t radix = 3; radix <= largest_radix; radix += 2) {
        for (; length > 1 && length % radix == 0; length /= radix) {
            found.push_back(radix);
        }
    }
    // With an even radix last, a real signal's highest frequency is exactly real.
    found.insert(found.end(), twos / 2, 4);
    found.insert(found.end(), twos % 2, 2);
    if (length > 1 || found.empty()) {
        found.push_back(length);
    }
    return found;
}

std::vector<double> Fft::twiddles(int64_t length) const {
    // Whole quarter turns are taken out, so that 1, i, -1 and -i are exact.
    const auto root = [&](int64_t power) {
        constexpr std::complex<double> quarters[] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
        const double rest = static_cast<double>(4 * power % length) / static_cast<double>(length);
        return quarters[4 * power / length] * std::polar(1.0, rest * std::numbers::pi / 2);
    };
    std::vector<double> pairs(2 * length);
    for (int64_t power = 0; 2 * power <= length; ++power) {
        const std::complex<double> value = inverse ? root(power) : std::conj(root(power));
        const int64_t mirror = (length - power) % length;
        pairs[2 * mirror] = pairs[2 * power] = value.real();
        pairs[2 * mirror + 1] = -value.imag();
        pairs[2 * power + 1] = value.imag();
    }
    return pairs;
}

TensorType Fft::infer(TensorTypes inputs) {
    const auto& [dtype, shape] = inputs[0];
    require((dtype == DType::f32 || dtype == DType::f64) && shape[-1] == 2 &&
                radices(shape[-2]).back() <= largest_radix,
            "no kernel transforms {}", inputs[0]);
    return inputs[0];
}

}  // namespace tandem
