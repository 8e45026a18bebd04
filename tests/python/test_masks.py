"""What lies behind a mask has no effect, and a pass keeps NaN, infinity and zeros in place."""

import numpy as np
import pytest
import tandem
from graphs import f32, i64, model_of, normal, plan_of, run
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator

COUNTING = f32([0, 1, 2, 3]).reshape(1, 1, 4, 1)


@pytest.mark.parametrize("cap", [0.0, 30.0])
def test_left_padding_gives_zeros_and_spoils_no_later_layer(device, cap):
    layers = f"""h = Attention <is_causal = 1, softcap = {cap}> (x, x, x, m)
                 y = Attention <is_causal = 1, softcap = {cap}> (h, h, h, m)"""
    x = normal(1, 2, 6, 8)
    real = {"x": x[:, :, 2:], "m": np.ones((4, 4), bool)}
    x[:, :, :2] = np.nan
    y = run(device, layers, x=x, m=np.tile(np.arange(6) >= 2, (6, 1)))
    assert_array_equal(y[:, :, :2], 0)
    expected = ReferenceEvaluator(model_of(layers, real)).run(None, real)[0]
    assert_allclose(y[:, :, 2:], expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_causal_limit_ends_at_the_last_real_key(device, dtype):
    values = np.where(COUNTING == 3, np.nan, COUNTING).astype(dtype)
    body = 'y = Attention <is_causal = 1> (q, v, v, "", "", "", n)'
    y = run(device, body, 24, q=np.zeros((1, 1, 1, 1), dtype), v=values, n=i64([3]))
    assert_allclose(y.ravel(), [1], rtol=1e-3)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ("is_causal = 1, left_window_size = 1", [0, 0.5, 1.5, 2.5]),
        ("left_window_size = 0, right_window_size = 1", [0.5, 1.5, 2.5, 3]),
    ],
)
def test_windows(device, attributes, expected):
    y = run(device, f"y = Attention <{attributes}> (z, z, v)", 25, z=0 * COUNTING, v=COUNTING)
    assert_allclose(y.ravel(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("masking", "expected"),
    [
        ("m = Where(keep, s, low)", 3),
        ("drop = Not(keep) m = Where(drop, low, s)", 3),
        ("shift = Where(keep, zero, low) m = Add(s, shift)", np.nan),
    ],
)
def test_a_mask_that_replaces_a_score_hides_nan_and_one_that_is_added_does_not(
    device, masking, expected
):
    body = f"s = MatMul(q, k) {masking} p = Softmax(m) y = MatMul(p, v)"
    inputs = {
        "q": f32([[1]]),
        "k": f32([[1, np.nan]]),
        "v": f32([[3], [5]]),
        "keep": np.array([[True, False]]),
    }
    plan = plan_of(model_of(body, inputs, weights={"low": f32(-np.inf), "zero": f32(0)}), device)
    steps = plan.prepare([array.shape for array in inputs.values()]).steps
    assert ["attention"] in [step.operators for step in steps]
    assert_array_equal(plan.run(inputs)[0], [[expected]])
    assert tandem.check(plan, inputs).passed


def convolve(device, x, weights, then=""):
    body = f"{'c' if then else 'y'} = Conv <pads = [1, 1, 1, 1]> (x, w) {then}"
    return run(device, body, weights={"w": f32(weights), "k": f32(9 * x.shape[1])}, x=f32(x))


def convolved(x, weights):
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x[0], [(0,), (1,), (1,)]), (3, 3), (1, 2)
    )
    return np.einsum("chwij,ocij->ohw", windows, weights, dtype=np.float64, optimize=True)[None]


def test_a_convolution_of_values_that_are_not_negative_is_not_negative(device):
    x = np.zeros((1, 32, 32, 32))
    x[..., 9:14, 6:19] = abs(normal(32, 5, 13))
    weights = abs(normal(32, 32, 3, 3))
    y = convolve(device, x, weights, "y = Sqrt(c)")
    assert_allclose(y, np.sqrt(convolved(x, weights)), rtol=1e-5)


def test_a_box_of_ones_counts_exactly_even_when_it_is_scaled(device):
    mask = np.broadcast_to(normal(1, 1, 32, 32) > -1, (1, 64, 32, 32)).astype(np.float32)
    ones = np.ones((64, 64, 3, 3))
    counts = convolved(mask, ones)
    assert_array_equal(convolve(device, mask, ones), counts)
    assert_array_equal(convolve(device, mask, ones, "y = Div(c, k)") == 1, counts == 576)


@pytest.mark.parametrize("outlier", [1e2, 1e3, 1e4, 1e6, 1e9, 1e30])
@pytest.mark.parametrize("masked", [False, True])
def test_each_output_is_as_accurate_as_its_own_terms_allow(device, outlier, masked):
    x, weights = normal(1, 32, 32, 32), normal(32, 32, 3, 3, seed=1)
    x[0, 7, 3::9, 2::7] = outlier
    weights[:, 7, 2] *= not masked
    error = abs(convolve(device, x, weights) - convolved(x, weights))
    assert (error / convolved(abs(x), abs(weights))).max() < 2e-5


@pytest.mark.parametrize("kernel", [3, 4])
@pytest.mark.parametrize("odd_one", ["x", "w"])
def test_a_transposed_convolution_spreads_nan_no_further_than_it_reaches(device, kernel, odd_one):
    arrays = {"x": np.ones((1, 1, 8, 8), np.float32), "w": f32(np.ones((1, 1, kernel, kernel)))}
    arrays[odd_one][0, 0, 2, 2] = np.nan
    body = "y = ConvTranspose <strides = [2, 2]> (x, w)"
    y = run(device, body, weights={"w": arrays["w"]}, x=arrays["x"])
    assert np.isnan(y).sum() == (kernel**2 if odd_one == "x" else 64)


def test_a_pixel_that_equals_the_mean_is_exactly_zero_after_a_resize(device):
    means = f32([123, 117, 101])
    frame = np.broadcast_to(means.astype(np.uint8), (9, 9, 3)).copy()

    def normalised(x):
        return (tandem.cast(tandem.image.resize(x, 5), "f32") - means) / f32([58.4, 57.1, 57.3])

    plan = tandem.Model.trace(normalised, frame).compile(device)
    assert len(plan.prepare([frame.shape]).steps) == 1
    assert_array_equal(plan.run(frame)[0], 0)
