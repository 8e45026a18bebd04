// Fourier transforms of any length, with NumPy's meanings. A complex tensor has a last axis of 2,
// for the real and the imaginary part, and `axis` does not count that. An input is cut or padded
// with zeros to the `length`, if one is given. 16-bit floats are transformed in f32.
#pragma once

#include <optional>
#include <tandem/tensor.hpp>

namespace tandem {

TANDEM_API Tensor fft(const Tensor& x, std::optional<std::int64_t> length = {},
                      std::int64_t axis = -1);

/// It divides by the length, and so undoes `fft`.
TANDEM_API Tensor ifft(const Tensor& x, std::optional<std::int64_t> length = {},
                       std::int64_t axis = -1);

/// The first `length / 2 + 1` frequencies of a real tensor. The rest are their mirror image.
TANDEM_API Tensor rfft(const Tensor& x, std::optional<std::int64_t> length = {},
                       std::int64_t axis = -1);

/// The real tensor that has these frequencies. By default its length is even.
TANDEM_API Tensor irfft(const Tensor& x, std::optional<std::int64_t> length = {},
                        std::int64_t axis = -1);

/// The `rfft` of each frame of a real signal [..., samples] times a window, as
/// [..., frames, frequencies, 2]. Frames start `hop` apart, and the signal is not padded.
TANDEM_API Tensor stft(const Tensor& signal, const Tensor& window, std::int64_t hop);

}  // namespace tandem
