#include "drivers.hpp"

namespace tandem::cpu {
namespace {

/// std::complex's product has a slow path for infinities, which keeps loops from being vectorised.
template <class T>
struct Complex {
    T re;
    T im;

    Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
    Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
    Complex operator*(Complex z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
};

template <class T>
class FftKernel final : public Kernel {
public:
    FftKernel(const Context& context, const Shape& shape, const Fft& op)
        : threads_(context.threads),
          length_(shape[-2]),
          rows_(shape.count() / 2 / length_),
          radices_(Fft::radices(length_)) {
        const std::vector<double> pairs = op.twiddles(length_);
        for (int64_t i = 0; i < length_; ++i) {
            roots_.push_back({static_cast<T>(pairs[2 * i]), static_cast<T>(pairs[2 * i + 1])});
        }
    }

    std::string name() const override { return "stockham fft"; }

    size_t workspace_bytes() const override {
        return (rows_ > 1 ? threads_.count() : 1) * length_ * sizeof(Z);
    }

    void run(const Arguments& arguments) const override {
        threads_.run(rows_, [&](int64_t row, int thread) {
            Z* const targets[] = {address<Z>(arguments.output) + row * length_,
                                  address<Z>(arguments.workspace) + thread * length_};
            const Z* source = address<Z>(arguments.inputs[0]) + row * length_;
            int64_t stride = length_;
            size_t passes_left = radices_.size();
            for (const int64_t radix : radices_) {
                Z* target = targets[--passes_left % 2];
                stride /= radix;
                radix == 4   ? pass<4>(source, target, radix, stride)
                : radix == 2 ? pass<2>(source, target, radix, stride)
                : radix == 3 ? pass<3>(source, target, radix, stride)
                : radix == 5 ? pass<5>(source, target, radix, stride)
                             : pass<0>(source, target, radix, stride);
                source = target;
            }
        });
    }

private:
    using Z = Complex<T>;

    /// `known` is the radix, or 0.
    template <int known>
    void pass(const Z* __restrict source, Z* __restrict target, int64_t given,
              int64_t stride) const {
        const int64_t radix = known > 0 ? known : given;
        const int64_t part = length_ / radix;
        std::array<Z, Fft::largest_radix> unit{};
        for (int64_t q = 0; q < radix; ++q) {
            unit[q] = roots_[q * part];
        }
        for (int64_t first = 0; first < part; first += stride) {
            for (int64_t j = 0; j < stride; ++j) {
                Z x[known > 0 ? known : Fft::largest_radix];
                x[0] = source[first * radix + j];
#pragma GCC unroll 4
                for (int64_t q = 1; q < radix; ++q) {
                    x[q] = source[first * radix + q * stride + j] * roots_[q * first];
                }
                butterfly<known>(x, unit.data(), radix, target + first + j, part);
            }
        }
    }

    template <int known>
    static void butterfly(const Z* x, const Z* unit, int64_t radix, Z* y, int64_t stride) {
        if constexpr (known == 4) {
            const Z odd = x[1] - x[3];
            const Z turned{-odd.im * unit[1].im, odd.re * unit[1].im};
            y[0] = (x[0] + x[2]) + (x[1] + x[3]);
            y[stride] = (x[0] - x[2]) + turned;
            y[2 * stride] = (x[0] + x[2]) - (x[1] + x[3]);
            y[3 * stride] = (x[0] - x[2]) - turned;
        } else if constexpr (known == 2) {
            y[0] = x[0] + x[1];
            y[stride] = x[0] - x[1];
        } else {
            odd_butterfly(x, unit, radix, y, stride);
        }
    }

    /// Points q and radix - q share a cosine and a sine, and so do results p and radix - p.
    [[gnu::always_inline]] static void odd_butterfly(const Z* x, const Z* unit, int64_t radix, Z* y,
                                                     int64_t stride) {
#pragma GCC unroll 3
        for (int64_t p = 0; 2 * p < radix; ++p) {
            Z even = x[0];
            Z odd{};
#pragma GCC unroll 2
            for (int64_t q = 1, power = p; 2 * q < radix; ++q) {
                const Z sum = x[q] + x[radix - q];
                const Z difference = x[q] - x[radix - q];
                const auto [cosine, sine] = unit[power];
                even = even + Z{sum.re * cosine, sum.im * cosine};
                odd = odd + Z{-difference.im * sine, difference.re * sine};
                power += power + p < radix ? p : p - radix;
            }
            y[(p == 0 ? 0 : radix - p) * stride] = even - odd;
            y[p * stride] = even + odd;
        }
    }

    const Threads& threads_;
    int64_t length_;
    int64_t rows_;
    std::vector<int64_t> radices_;
    std::vector<Z> roots_;
};

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const Fft& op) {
    if (request.output.dtype == DType::f64) {
        return std::make_unique<FftKernel<double>>(context, request.output.shape, op);
    }
    return std::make_unique<FftKernel<float>>(context, request.output.shape, op);
}

}  // namespace tandem::cpu
