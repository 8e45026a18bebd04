"""The Fourier transforms against NumPy's."""

import numpy as np
import pytest
import tandem as td
from graphs import normal, run


def pairs(z):
    return np.stack([z.real, z.imag], -1)


def assert_near(actual, expected, error=2e-6):
    assert actual.shape == expected.shape
    assert np.linalg.norm(np.asarray(actual) - expected) <= error * np.linalg.norm(expected)


@pytest.mark.parametrize(("n", "axis"), [(None, -1), (None, 0), (7, 1), (64, 1), (211, -3)])
def test_the_four_transforms(device, n, axis):
    x = normal(6, 10, 15, 2)
    z, real = x[..., 0] + 1j * x[..., 1].astype(float), x[..., 0]
    on_device = td.asarray(x, device=device)
    assert_near(td.fft(on_device, n, axis).numpy(), pairs(np.fft.fft(z, n, axis)))
    assert_near(td.ifft(on_device, n, axis).numpy(), pairs(np.fft.ifft(z, n, axis)))
    assert_near(td.irfft(on_device, n, axis).numpy(), np.fft.irfft(z, n, axis))
    assert_near(td.rfft(on_device[..., 0], n, axis).numpy(), pairs(np.fft.rfft(real, n, axis)))


@pytest.mark.parametrize("length", [1 << 18, 3**5 * 5**2 * 7, 100_003])
def test_a_long_dft_takes_memory_in_step_with_its_length(device, length):
    x = normal(1, length, 2)
    expected = pairs(np.fft.fft(x[..., 0] + 1j * x[..., 1].astype(float)))
    assert_near(run(device, "y = DFT(x)", x=x), expected)
    plan = td.Model.trace(td.fft, x).compile(device)
    assert_near(plan.run(x, memory_limit=40 * x.nbytes)[0].numpy(), expected)


def test_a_flat_signal_has_a_phase_in_each_short_frame(device):
    """A vocoder divides the parts of each frequency, and 0 / 0 would silence it."""
    window = np.hanning(21)[:20].astype(np.float32)
    signal = np.repeat(normal(200, 1), 20, axis=1)
    spectra = run(device, "y = STFT(x, h, w)", x=signal[..., None], weights={"h": 5, "w": window})
    assert_near(spectra[:, 0], pairs(np.fft.rfft(signal * window.astype(float))))
    assert np.abs(spectra).max(-1).min() > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.fft(normal(4, 3)), "fft: a complex tensor has a last axis of 2"),
        (lambda: td.rfft(np.arange(4)), "rfft: takes floats, not i64"),
        (lambda: td.irfft(normal(1, 2)), "irfft: the length must be positive, not 0"),
        (lambda: td.stft(normal(4), normal(5), 1), "stft: frames of 5 every 1 do not fit"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(td.InvalidArgumentError, match=message):
        call()
