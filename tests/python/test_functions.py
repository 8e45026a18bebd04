"""The operators' arguments reach the right places. The conformance cases test the kernels."""

import operator

import numpy as np
import pytest
import tandem as td
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(0)


def uniform(*shape):
    return RANDOM.uniform(0.1, 0.9, shape).astype(np.float32)


X, Y, W, V = uniform(2, 4, 5, 6), uniform(2, 4, 5, 6), uniform(6, 2, 3, 2), uniform(4)
M, BYTES = uniform(4, 4), RANDOM.integers(0, 7, (1, 2, 4, 4), np.uint8)
PLACES = RANDOM.permuted(np.tile(np.arange(4), (4, 1)), axis=1)
BOXES = np.array([[0, 0, 4, 4], [0, 1, 4, 4], [1, 2, 3, 4]], np.float32)


def onnx_op(name, *inputs, **attributes):
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    feeds = {n: np.asarray(x) for n, x in zip(names, inputs, strict=True) if n}
    return ReferenceEvaluator(helper.make_node(name, names, ["y"], **attributes)).run(None, feeds)[
        0
    ]


LIKE_NUMPY = "negative abs sign exp log sqrt sin cos tan asin acos atan sinh cosh tanh asinh atanh"
LIKE_ONNX = {"erf": "Erf", "sigmoid": "Sigmoid", "hard_swish": "HardSwish", "softplus": "Softplus"}


@pytest.mark.parametrize("name", [*LIKE_NUMPY.split(), "floor", "ceil", "round", *LIKE_ONNX])
def test_functions_of_one(name):
    expected = onnx_op(LIKE_ONNX[name], X) if name in LIKE_ONNX else getattr(np, name)(X)
    assert_allclose(getattr(td, name)(X), expected, rtol=1e-5)


SIGNS = "add sub mul mod pow and_ or_ xor lshift rshift lt le gt ge eq ne"


@pytest.mark.parametrize("sign", SIGNS.split())
def test_signs_take_numbers_and_arrays_on_either_side(sign):
    apply, a, b = getattr(operator, sign), np.array([1, 2, 5], "i4"), np.array([3, 2, 1], "i4")
    for other in b, 2:
        assert_array_equal(apply(td.asarray(a), other).numpy(), apply(a, other), strict=True)
        assert_array_equal(apply(other, td.asarray(a)).numpy(), apply(other, a), strict=True)


WINDOW = {"strides": [2, 1], "pads": [1, 0, 0, 1], "dilations": [1, 2]}
CALLS = {
    "divide": lambda: (1 / td.asarray(X), 1 / X),
    "clip": lambda: (td.clip(X, np.float32(0.25), 0.5), X.clip(0.25, 0.5)),
    "where": lambda: (td.where(X > Y, X, 0), np.where(X > Y, X, 0)),
    "elu": lambda: (td.elu(-X, 2), 2 * np.expm1(-X)),
    "sum": lambda: (td.sum(X, (0, -1), keepdims=True), X.sum((0, -1), keepdims=True)),
    "sum of no axes": lambda: (td.sum(X, ()), X),
    "max": lambda: (td.max(X), X.max()),
    "argmin": lambda: (td.argmin(X, 1), X.argmin(1)),
    "softmax": lambda: (td.softmax(X, 1), onnx_op("Softmax", X, axis=1)),
    "transpose": lambda: (td.transpose(X), X.T),
    "concat": lambda: (td.concat([X, td.asarray(Y)], 2), np.concatenate([X, Y], 2)),
    "pad": lambda: (td.pad(M, [1, 0, 0, 2], "reflect"), np.pad(M, [(1, 0), (0, 2)], "reflect")),
    "full": lambda: (td.full((2,), 7, "u8"), [7, 7]),
    "take": lambda: (td.take(X, [1, 0], 2), X.take([1, 0], 2)),
    "put": lambda: (
        td.put_along_axis(M, PLACES, M, 1, "add"),
        onnx_op("ScatterElements", M, PLACES, M, axis=1, reduction="add"),
    ),
    "top_k": lambda: (td.top_k(M, 2, 0, largest=False)[1], M.argsort(0)[:2]),
    "suppress": lambda: (
        td.non_max_suppression(BOXES[None], V[None, None, :3], iou_threshold=0.6, max_per_class=2),
        onnx_op("NonMaxSuppression", BOXES[None], V[None, None, :3], [2], [0.6], [0.0]),
    ),
    "gemm": lambda: (td.gemm(M, M, V, alpha=2, beta=3, transpose_a=True), 2 * M.T @ M + 3 * V),
    "einsum": lambda: (td.einsum("ij,j", M, V), M @ V),
    "attention": lambda: (
        td.attention(X, Y, X, scale=0.25, causal=True),
        onnx_op("Attention", X, Y, X, scale=0.25, is_causal=1),
    ),
    "conv": lambda: (td.conv(X, W, groups=2, **WINDOW), onnx_op("Conv", X, W, group=2, **WINDOW)),
    "conv_integer": lambda: (
        td.conv_integer(BYTES, BYTES, np.uint8(3), pads=[1] * 4),
        onnx_op("ConvInteger", BYTES, BYTES, np.uint8(3), pads=[1] * 4),
    ),
    "conv_transpose": lambda: (
        td.conv_transpose(X, W[:4], output_padding=[1, 0], **WINDOW),
        onnx_op("ConvTranspose", X, W[:4], output_padding=[1, 0], **WINDOW),
    ),
    "max_pool": lambda: (
        td.max_pool(X, [2, 2], ceil_mode=True, **WINDOW),
        onnx_op("MaxPool", X, kernel_shape=[2, 2], ceil_mode=1, **WINDOW),
    ),
    "average_pool": lambda: (
        td.average_pool(X, [2, 2], count_include_pad=True, pads=[1] * 4),
        onnx_op("AveragePool", X, kernel_shape=[2, 2], count_include_pad=1, pads=[1] * 4),
    ),
    "global pool": lambda: (td.global_max_pool(X, "channels_last"), X.max((1, 2), keepdims=True)),
    "batch_norm": lambda: (
        td.batch_norm(M, *M, 0.5),
        (M - M[2]) / np.sqrt(M[3] + 0.5) * M[0] + M[1],
    ),
    "layer_norm": lambda: (td.layer_norm(M, V, M[0]), onnx_op("LayerNormalization", M, V, M[0])),
    "resize": lambda: (
        td.resize(M, [3, 7], "cubic", coordinates="asymmetric"),
        onnx_op(
            "Resize",
            M,
            None,
            None,
            [3, 7],
            mode="cubic",
            coordinate_transformation_mode="asymmetric",
        ),
    ),
    "grid_sample": lambda: (
        td.grid_sample(X, Y[..., :2] * 2, padding="border"),
        onnx_op("GridSample", X, Y[..., :2] * 2, padding_mode="border"),
    ),
    "roi_align": lambda: (
        td.roi_align(X, BOXES, [0, 1, 0], 2, 3, samples=2, scale=0.5),
        onnx_op(
            "RoiAlign",
            X,
            BOXES,
            [0, 1, 0],
            output_height=2,
            output_width=3,
            sampling_ratio=2,
            spatial_scale=0.5,
        ),
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_calls(name):
    actual, expected = CALLS[name]()
    assert actual.shape == np.shape(expected)
    assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def test_arrays_go_to_the_device_of_the_tensor_that_they_meet(device):
    result = td.relu(M @ td.asarray(M - 0.5, device=device) @ td.asarray(V, device=device))
    assert result.device == td.Device(result.device.info.id) == td.Device(device)
    assert_allclose(result, np.maximum(M @ (M - 0.5) @ V, 0), atol=1e-6)


def test_errors_are_pythons_own_and_name_the_cause():
    with pytest.raises(ValueError, match=r"matmul.*\[4, 4\]") as caught:
        td.matmul(M, X)
    assert isinstance(caught.value, td.Error)
    with pytest.raises(ValueError, match=r"mode must be one of 'constant', .* not 'mirror'"):
        td.pad(M, [0] * 4, "mirror")
    with pytest.raises(RuntimeError, match="abacus"):
        td.asarray(M, device="opencl:abacus")
    with pytest.raises(MemoryError):
        td.full([1 << 50], 0)
    with pytest.raises(TypeError, match=r"tandem\.divide"):
        td.asarray([3]) / 2
