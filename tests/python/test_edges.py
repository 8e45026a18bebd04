"""Operators at the edges of their definitions."""

import math

import numpy as np
import onnx
import pytest
from graphs import f32, i64, model_of, normal, run
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS


def agrees_with_onnx(device, body, opset=29, rtol=0, **inputs):
    with np.errstate(all="ignore"):
        (expected,) = ReferenceEvaluator(model_of(body, inputs, opset)).run(None, inputs)
    actual = run(device, body, opset, **inputs)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert_allclose(actual, expected, rtol=rtol, atol=rtol)
    return actual


def test_aligned_corners_meet_whatever_the_scale(device):
    body = """y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners">
              (x, "", s)"""
    assert_array_equal(run(device, body, x=f32(range(5)), s=f32([0.5])), [0, 4])


def test_opset_10_rounds_each_axis_by_its_own_scale(device):
    x = f32(range(8)).reshape(2, 4)
    y = run(device, "y = Resize(x, s)", 10, x=x, s=f32([2, 0.5]))
    assert_array_equal(y, x[[0, 0, 1, 1]][:, [0, 2]])


def test_unpooling_puts_values_back_in_an_odd_image(device):
    window = "<kernel_shape = [2, 2], strides = [2, 2]>"
    body = f"p, i = MaxPool {window} (x) y = MaxUnpool {window} (p, i, s)"
    x = f32(range(25)).reshape(1, 1, 5, 5)
    y = run(device, body, x=x, s=i64(x.shape))
    assert_array_equal(y, np.where(np.isin(x, [6, 8, 16, 18]), x, 0))


FUNCTIONS = {
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Sqrt": np.sqrt,
    "Tanh": np.tanh,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Erf": np.vectorize(math.erf),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_right_over_the_whole_range_of_floats(device, name):
    sizes = np.concatenate([2.0 ** np.arange(-126, 127.9, 0.37), np.arange(80, 105, 0.0625), [0]])
    x = f32(np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]]))
    with np.errstate(all="ignore"):
        expected = f32(FUNCTIONS[name](x.astype(np.float64)))
    assert_allclose(run(device, f"y = {name}(x)", 29, x=x), expected, rtol=3e-6, atol=2.0**-126)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "body",
    [
        "y = LayerNormalization <epsilon = 1e-12> (x, ones)",
        "y = InstanceNormalization <epsilon = 1e-12> (x, one, zero)",
        "y = MeanVarianceNormalization <axes = [2]> (x)",
    ],
)
def test_equal_values_are_normalised_to_zero(device, body, dtype):
    weights = {"ones": np.ones(768, dtype), "one": np.ones(1, dtype), "zero": np.zeros(1, dtype)}
    x = np.full((1, 1, 768), 1234.567, dtype)
    assert_array_equal(run(device, body, weights=weights, x=x), 0)


def test_a_power_keeps_all_of_its_exponent(device):
    odd = 2**24 + 1
    x, e = f32([-1, -1, -0.0, -2, 2, -2]), i64([odd, odd + 1, -odd, 3, -1, 0])
    assert_array_equal(run(device, "y = Pow(x, e)", x=x, e=e), [-1, 1, -np.inf, -8, 0.5, 1])
    assert_array_equal(run(device, "y = Pow(x, e)", x=f32([-1]), e=np.float64([odd])), [-1])
    assert_array_equal(run(device, "y = Pow(x, e)", x=np.int32([0]), e=i64([2**32])), [0])


@pytest.mark.parametrize(
    ("start", "limit", "step", "count"), [(0, 0.6, 0.2, 4), (0.1, 0.4, 0.1, 3)]
)
def test_a_range_is_counted_in_f64(device, start, limit, step, count):
    y = run(device, "y = Range(a, b, c)", a=f32(start), b=f32(limit), c=f32(step))
    assert_allclose(y, start + step * np.arange(count), rtol=1e-6)


def test_zeros_are_quantised_with_a_scale_of_one(device):
    body = "y, s, z = DynamicQuantizeLinear(x)"
    y, scale, zero = run(device, body, outputs="y s z", x=f32([0, 0]))
    assert (y.tolist(), scale, zero) == ([0, 0], 1, 0)


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_each_gguf_format(device, name):
    if device != "cpu" and name not in ("gguf:q4_k", "gguf:iq2_xs"):
        pytest.skip("the formats share their kernels")
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    x = np.random.default_rng(0).integers(0, 256, 400 * size, np.uint8)
    body = f'y = DequantizePacked <format = "{name}", shape = [200, {2 * elements}]> (x)'
    agrees_with_onnx(device, body, x=x)


@pytest.mark.parametrize("word", [onnx.TensorProto.UINT8, onnx.TensorProto.UINT32])
@pytest.mark.parametrize(("radix", "size"), [(2, 1), (32, 1), (256, 1), (3, 5), (5, 7), (3, 39)])
def test_packing_and_unpacking(word, radix, size):
    codes = np.random.default_rng(0).integers(0, radix, (83, 3), np.uint8)
    grouping = f"radix = {radix}, group_size = {size}, axis = 0"
    packed = agrees_with_onnx("cpu", f"y = Pack <{grouping}, output_type = {word}> (x)", x=codes)
    assert_array_equal(
        run("cpu", f"y = Unpack <{grouping}> (x, n)", 29, x=packed, n=i64(83)), codes
    )


@pytest.mark.parametrize(("tokens", "chosen"), [(1, 5), (37, 5), (37, 1)])
def test_grouped_products_however_the_tokens_are_shared_out(device, tokens, chosen):
    groups = np.random.default_rng(0).integers(0, chosen, (tokens, 2))
    inputs = {"x": normal(tokens, 9), "w": normal(5, 9, 4), "g": groups, "b": normal(5, 4)}
    agrees_with_onnx(device, "y = GroupedMatMul(x, w, g, b)", rtol=1e-5, **inputs)


def test_a_running_log_sum_keeps_small_prefixes_before_large_values(device):
    x = f32([-np.inf, -900, -901, 3, 500, 499, -2, np.inf, 1, np.nan, 4])
    agrees_with_onnx(device, "y = LogCumSumExp(x)", rtol=1e-6, x=x)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
def test_a_scattered_mean_of_integers_does_not_overflow(dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    data, updates = np.array([high, low], dtype), np.array([high, high - 1, low + 1], dtype)
    body = 'y = ScatterElements <reduction = "mean"> (x, i, u)'
    y = run("cpu", body, 29, x=data, i=i64([0, 0, 1]), u=updates)
    assert y.tolist() == [(3 * high - 1) // 3, (2 * low + 1) // 2]
