// Fourier transforms, and the windows that go with them.
#include <cmath>
#include <numbers>

#include "functions/fourier.hpp"
#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

constexpr double turn = 2 * std::numbers::pi;

/// The last axis has a real part, and perhaps an imaginary one.
Tensor fourier(const Tensor& x, int64_t length, int axis, bool inverse, bool one_sided) {
    require(x.shape()[-1] == 1 || x.shape()[-1] == 2, "cannot transform {}", x.shape());
    const Tensor z = pad_axis(x, -1, 0, 2 - x.shape()[-1]);
    if (inverse) {
        return one_sided ? with_axis(irfft(z, length, axis), -1) : ifft(z, length, axis);
    }
    return part(fft(z, length, axis), axis, 0, one_sided ? length / 2 + 1 : length);
}

Tensor dft(const Tensor& x, const Call& call) {
    const int rank = x.shape().rank();
    const int axis =
        call.opset() < 20 ? call.axis(1) : checked_axis(call.known_integer(2).value_or(-2), rank);
    require(axis < rank - 1,
            "the last axis holds the parts of a number, and cannot be transformed");
    const bool inverse = call.flag("inverse");
    const bool one_sided = call.flag("onesided");
    const int64_t length = call.known_integer(1).value_or(
        inverse && one_sided ? 2 * (x.shape()[axis] - 1) : x.shape()[axis]);
    return fourier(x, length, axis, inverse, one_sided);
}

Tensor short_time(const Tensor& signal, const Call& call) {
    const Tensor x = signal.shape().rank() == 2 ? with_axis(signal, -1) : signal;
    require(x.shape().rank() == 3, "the signal needs batch, time and part axes, but is {}",
            x.shape());
    const std::optional<Tensor> window = call.optional(2);
    const int64_t step = required(call.known_integer(1), "frame step");
    const int64_t length =
        call.known_integer(3).value_or(window ? window->shape()[0] : x.shape()[1]);
    const Tensor frames = frames_of(x, 1, length, step);
    if (window && x.shape()[2] == 1 && call.flag("onesided", true)) {
        return windowed_rfft(element(frames, -1, 0), as(*window, x.dtype()));
    }
    return fourier(window ? frames * with_axis(as(*window, x.dtype()), 1) : frames, length, 2,
                   false, call.flag("onesided", true));
}

Tensor as_output(const Tensor& x, const Call& call) {
    return cast(x, dtype_from(call.integer("output_datatype", 1)));
}

/// a - b cos(angle) + c cos(2 angle)
Results cosine_window(const Call& call, double a, double b, double c) {
    const int64_t size = required(call.known_integer(0), "size");
    const Tensor positions = cast(iota(call.host(), size), DType::f64);
    const Tensor angles = positions * turn / (call.flag("periodic", true) ? size : size - 1);
    return as_output(a - b * cos(angles) + c * cos(2 * angles), call);
}

Results import_hamming(const Call& call) {
    return call.opset() < 29
               ? cosine_window(call, 25.0 / 46, 21.0 / 46, 0)
               : cosine_window(call, call.real("alpha", 0.54F), call.real("beta", 0.46F), 0);
}

Results import_mel_weights(const Call& call) {
    const int64_t bands = required(call.known_integer(0), "number of bands");
    const int64_t length = required(call.known_integer(1), "length");
    const int64_t rate = required(call.known_integer(2), "sample rate");
    require(bands >= 0 && bands < INT32_MAX && length > 0 && length < INT32_MAX && rate > 0,
            "cannot make {} bands from a length of {} at {} Hz", bands, length, rate);
    const auto mel = [&](size_t input) {
        return 2595 * std::log10(1 + required(call.known_real(input), "edge") / 700);
    };

    const Tensor mels = cast(iota(call.host(), bands + 2), DType::f64) *
                            ((mel(4) - mel(3)) / static_cast<double>(bands + 2)) +
                        mel(3);
    const Tensor edges = floor(700 * (power(10, mels / 2595) - 1) * (length + 1) / rate);
    const Tensor low = part(edges, 0, 0, bands);
    const Tensor centre = part(edges, 0, 1, bands + 1);
    const Tensor high = part(edges, 0, 2, bands + 2);
    const Tensor bins = with_axis(cast(iota(call.host(), length / 2 + 1), DType::f64), 1);
    const Tensor slope =
        where(less(bins, centre), (bins - low) / (centre - low), (high - bins) / (high - centre));
    return as_output(where(equal(bins, centre), 1, relu(slope)), call);
}

}  // namespace

Importers signal_importers() {
    using C = const Call&;
    return {
        {"BlackmanWindow", [](C c) { return cosine_window(c, 0.42, 0.5, 0.08); }},
        {"DFT", rounded_once<dft>},
        {"HammingWindow", import_hamming},
        {"HannWindow", [](C c) { return cosine_window(c, 0.5, 0.5, 0); }},
        {"MelWeightMatrix", import_mel_weights},
        {"STFT", rounded_once<short_time>},
    };
}

}  // namespace tandem::onnx
