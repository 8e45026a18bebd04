#include "functions/fourier.hpp"

#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "limits.hpp"

namespace tandem {
namespace {

Tensor complex_product(const Tensor& a, const Tensor& b) {
    const auto re = [](const Tensor& z) { return part(z, -1, 0, 1); };
    const auto im = [](const Tensor& z) { return part(z, -1, 1, 2); };
    return concat({re(a) * re(b) - im(a) * im(b), re(a) * im(b) + im(a) * re(b)}, -1);
}

Tensor conjugate(const Tensor& z) {
    return z * as(Tensor::from(z.device(), {2}, {1.0F, -1.0F}), z.dtype());
}

/// Bluestein's algorithm. As 2 j k is j^2 + k^2 - (k - j)^2, the transform is a convolution with a
/// chirp, which transforms of a power of two do.
Tensor by_chirp(const Tensor& x, bool inverse) {
    const int64_t length = x.shape()[-2];
    const auto padded = static_cast<int64_t>(std::bit_ceil<size_t>(2 * length - 1));
    std::vector<double> pairs;
    for (int64_t k = 0; k < length; ++k) {
        const double angle = (inverse ? 1 : -1) * std::numbers::pi *
                             static_cast<double>(k * k % (2 * length)) /
                             static_cast<double>(length);
        pairs.insert(pairs.end(), {std::cos(angle), std::sin(angle)});
    }
    const std::vector<float> narrowed(pairs.begin(), pairs.end());
    const Tensor chirp = x.dtype() == DType::f64 ? Tensor::from(x.device(), {length, 2}, pairs)
                                                 : Tensor::from(x.device(), {length, 2}, narrowed);
    const Tensor wrapped = concat(
        {pad_axis(chirp, 0, 0, padded - 2 * length + 1), reversed(part(chirp, 0, 1, length), 0)},
        0);
    const Tensor filter = dispatch(Fft{false}, {conjugate(wrapped)}) / padded;
    const Tensor spectrum =
        dispatch(Fft{false}, {pad_axis(complex_product(x, chirp), -2, 0, padded - length)});
    return complex_product(
        part(dispatch(Fft{true}, {complex_product(spectrum, filter)}), -2, 0, length), chirp);
}

/// Along the last axis but one.
Tensor transformed(const Tensor& x, bool inverse) {
    const int64_t length = x.shape()[-2];
    const Tensor y = Fft::radices(length).back() <= Fft::largest_radix ? dispatch(Fft{inverse}, {x})
                                                                       : by_chirp(x, inverse);
    return inverse ? y / length : y;
}

/// A complex tensor with one axis moved last, which is cut or padded to a length.
class Lines {
public:
    Lines(const Tensor& x, int64_t axis) : dtype_(x.dtype()) {
        require(is_float(dtype_), "takes floats, not {}", dtype_);
        require(x.shape().rank() > 0 && x.shape()[-1] == 2,
                "a complex tensor has a last axis of 2, but the input is {}", x.shape());
        axis_ = checked_axis(axis, x.shape().rank() - 1);
        values_ = move_axis(widened(x), axis_, -2);
    }

    int64_t length() const { return values_.shape()[-2]; }

    Tensor with_length(int64_t wanted) const {
        require(wanted > 0, "the length must be positive, not {}", wanted);
        if (wanted > limits::fourier_points) {
            fail(ErrorCode::unsupported, "a Fourier transform may have up to {} points, not {}",
                 limits::fourier_points, wanted);
        }
        return pad_axis(values_, -2, 0, wanted - length());
    }

    Tensor restored(const Tensor& y) const { return as(move_axis(y, -2, axis_), dtype_); }

private:
    DType dtype_;
    int axis_;
    Tensor values_;
};

Tensor complex_transform(const Tensor& x, std::optional<int64_t> length, int64_t axis,
                         bool inverse) {
    return in_context(Fft{inverse}.name(), [&] {
        const Lines lines(x, axis);
        return lines.restored(
            transformed(lines.with_length(length.value_or(lines.length())), inverse));
    });
}

}  // namespace

Tensor frames_of(const Tensor& x, int axis, int64_t length, int64_t hop) {
    const Shape& shape = x.shape();
    require(hop > 0 && length > 0 && length <= shape[axis],
            "frames of {} every {} do not fit the signal {}", length, hop, shape);
    const int64_t frames = (shape[axis] - length) / hop + 1;
    // Frames are made of whole runs of samples, so there is an index only for each run.
    const int64_t run = std::gcd(length, hop);
    const int64_t runs = shape[axis] / run;
    const Tensor rows =
        reshape(part(x, axis, 0, runs * run),
                {count_between(shape, 0, axis), runs, run * axes_from(shape, axis + 1).count()});
    const Tensor positions =
        with_axis(iota(x.device(), frames, hop / run), 1) + iota(x.device(), length / run);
    return reshape(
        pick(rows, positions, 1),
        joined({axes_between(shape, 0, axis), {frames, length}, axes_from(shape, axis + 1)}));
}

// A short frame is one product with the transforms of the window's samples. That is quicker, and
// its sums do not cancel to exactly 0 on a flat signal, as butterflies do. Vocoders divide one part
// by the other for the phase, and would get NaN.
Tensor windowed_rfft(const Tensor& frames, const Tensor& window) {
    constexpr int64_t longest_product = 64;
    const int64_t length = frames.shape()[-1];
    require(window.shape() == Shape{length}, "frames of {} cannot have the window {}", length,
            window.shape());
    if (length > longest_product) {
        return rfft(frames * window);
    }
    const Tensor diagonal =
        where(equal(diagonal_numbers(window.device(), {length, length}), 0), window, 0);
    const Tensor table = flattened_from(rfft(diagonal), 1);
    return reshape(
        matmul(frames, table),
        joined({axes_between(frames.shape(), 0, frames.shape().rank() - 1), {length / 2 + 1, 2}}));
}

Tensor fft(const Tensor& x, std::optional<int64_t> length, int64_t axis) {
    return complex_transform(x, length, axis, false);
}

Tensor ifft(const Tensor& x, std::optional<int64_t> length, int64_t axis) {
    return complex_transform(x, length, axis, true);
}

Tensor rfft(const Tensor& x, std::optional<int64_t> length, int64_t axis) {
    return in_context("rfft", [&] {
        const Lines lines(as_complex(x), axis);
        const int64_t points = length.value_or(lines.length());
        return lines.restored(
            part(transformed(lines.with_length(points), false), -2, 0, points / 2 + 1));
    });
}

Tensor irfft(const Tensor& x, std::optional<int64_t> length, int64_t axis) {
    return in_context("irfft", [&] {
        const Lines lines(x, axis);
        const int64_t points = length.value_or(2 * (lines.length() - 1));
        const Tensor half = part(lines.with_length(points), -2, 0, points / 2 + 1);
        const Tensor mirrored = conjugate(reversed(part(half, -2, 1, (points + 1) / 2), -2));
        return element(lines.restored(transformed(concat({half, mirrored}, -2), true)), -1, 0);
    });
}

Tensor stft(const Tensor& signal, const Tensor& window, int64_t hop) {
    return in_context("stft", [&] {
        require(window.shape().rank() == 1 && signal.shape().rank() > 0,
                "the window {} must be a vector, and the signal {} have an axis of time",
                window.shape(), signal.shape());
        const Tensor frames =
            frames_of(widened(signal), signal.shape().rank() - 1, window.shape()[0], hop);
        return as(windowed_rfft(frames, widened(window)), signal.dtype());
    });
}

}  // namespace tandem
