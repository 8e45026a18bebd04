"""One node of each operator. `n` scales its inputs, and `k` is an attribute that is a size.

An input whose name starts with a capital is a constant of the model.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

RANDOM = np.random.default_rng(0)
Maker = Callable[[int, int], dict[str, Any]]


@dataclass
class Case:
    node: str
    inputs: Maker
    k: int = 0
    opset: int = 22
    oracle: Callable[..., Any] | None = None  # Where ONNX Runtime is too inexact to be one.


def real(*shape: int) -> Any:
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def positive(*shape: int) -> Any:
    return real(*shape) * 0.49 + 0.5


def whole(limit: int, *shape: int, dtype: type = np.int64) -> Any:
    return RANDOM.integers(0, limit, shape).astype(dtype)


def truths(*shape: int) -> Any:
    return real(*shape) > 0


def ints(*values: int) -> Any:
    return np.array(values, np.int64)


def corners(count: int, side: int, size: int) -> Any:
    first = positive(count, 2) * (side - size)
    return np.concatenate([first, first + positive(count, 2) * size], 1)


def on_rows(make: Callable[..., Any], names: str = "x", /, **constants: Any) -> Maker:
    return lambda n, _: {name: make(n, 16, 1024) for name in names.split()} | constants


def on_images(**constants: Callable[[int], Any]) -> Maker:
    return lambda n, k: {"x": real(1, 32, 4 * n, 128)} | {c: f(k) for c, f in constants.items()}


UNARY = """Abs Acos Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid
HardSwish Hardmax IsInf IsNaN LeakyRelu Log LogSoftmax LpNormalization Mish Neg Reciprocal Relu
Round Selu Shrink Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt Tan Tanh ThresholdedRelu
Transpose Trilu"""
BINARY = "Add Div Equal Greater Less Max Mean Min Mul PRelu Pow Sub Sum"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


def elementwise() -> Iterator[Case]:
    integers = on_rows(lambda *shape: whole(30, *shape, dtype=np.uint32) + 1, "x z")
    yield from (Case(f"y = {name}(x)", on_rows(positive)) for name in UNARY.split())
    yield from (Case(f"y = {name}(x, z)", on_rows(positive, "x z")) for name in BINARY.split())
    yield from (Case(f"y = {name}(x, z)", on_rows(truths, "x z")) for name in ("And", "Or", "Xor"))
    for name in ("BitwiseAnd", "BitwiseXor", "Mod", "Div", 'BitShift <direction = "LEFT">'):
        yield Case(f"y = {name} (x, z)", integers)
    yield Case("y = Acosh(x)", on_rows(lambda *shape: positive(*shape) + 1))
    yield Case("y = Mod <fmod = 1> (x, z)", on_rows(positive, "x z"))
    yield Case("y = Pow(x, E)", on_rows(positive, E=np.float32(3)))
    yield Case("y = Clip(x, A, B)", on_rows(real, A=np.float32(0), B=np.float32(0.5)))
    yield from (Case(f"y = Cast <to = {to}> (x)", on_rows(real)) for to in (7, 9, 10, 11))
    yield Case("y = Where(c, x, z)", lambda n, k: on_rows(real, "x z", c=truths(1024))(n, k))
    yield Case("y = QuantizeLinear(x, S, Z)", on_rows(real, S=np.float32(0.5), Z=np.uint8(3)))
    yield Case("y, s, z = DynamicQuantizeLinear(x)", on_rows(real))
    codes = on_rows(lambda *shape: whole(256, *shape, dtype=np.uint8), S=np.float32(0.5))
    yield Case("y = DequantizeLinear(x, S)", codes)


def along_axes() -> Iterator[Case]:
    for axis in (0, 1, 2):
        for name in REDUCTIONS.split():
            near_one = on_rows(lambda *shape: 1 + real(*shape) / 50, **{f"A{axis}": ints(axis)})
            yield Case(f"y = Reduce{name}(x, A{axis})", near_one)
        for name in ("ArgMax", "ArgMin", "Softmax"):
            yield Case(f"y = {name} <axis = {axis}> (x)", on_rows(real))
        yield Case(
            f"y = CumSum(x, A{axis})", on_rows(real, **{f"A{axis}": np.array(axis, np.int64)})
        )
        yield Case(f"y = Concat <axis = {axis}> (x, z)", on_rows(real, "x z"))
        yield Case(f"y = Gather <axis = {axis}> (x, i)", on_rows(real, i=whole(16, 32)))
        for call in (
            "GatherElements <axis = {0}> (x, i)",
            "ScatterElements <axis = {0}> (x, i, x)",
        ):
            yield Case(
                f"y = {call.format(axis)}",
                lambda n, k: on_rows(real)(n, k) | on_rows(partial(whole, 16), "i")(n, k),
            )
    yield Case("y, i = TopK(x, K)", lambda n, k: {"x": real(n, 16, 1024), "K": ints(k)}, 50)
    yield Case(
        "y, i = TopK <axis = 0> (x, K)", lambda n, k: {"x": real(n << 14), "K": ints(k)}, 200
    )
    yield Case("y = LayerNormalization(x, S, S)", on_rows(real, S=real(1024)))
    yield Case("y = RMSNormalization(x, S)", on_rows(real, S=real(1024)), opset=23)
    yield Case("y = Det(x)", lambda n, k: {"x": real(8 * n, k, k) / k + np.eye(k, dtype="f")}, 6)


def moving() -> Iterator[Case]:
    yield Case("y = NonZero(x)", on_rows(truths))
    yield Case("y = Compress(x, c)", lambda n, _: {"x": real(n << 14), "c": truths(n << 14)})
    yield Case("y, a, b, c = Unique(x)", lambda n, k: {"x": whole(k, n << 11)}, 1000)
    yield Case("y = Unique <axis = 0> (x)", lambda n, k: {"x": whole(3, n << 6, k)}, 4)
    yield Case(
        "y = GatherND(x, i)", lambda n, _: {"x": real(512, 512), "i": whole(512, n << 12, 2)}
    )
    rows = lambda n, _: {"x": real(n << 8, 64), "i": RANDOM.permutation(n << 8)[:, None]}  # noqa: E731
    yield Case("y = ScatterND(x, i, x)", rows)
    one_hot = lambda n, k: {"x": whole(k, n << 8), "D": np.int64(k), "V": real(2)}  # noqa: E731
    yield Case("y = OneHot(x, D, V)", one_hot, 50)
    yield Case("y = Tile(x, R)", lambda n, k: {"x": real(n, 64, 64), "R": ints(1, 2, k)}, 2)
    yield Case("y = Expand(x, S)", lambda n, k: {"x": real(n << 10, 1), "S": ints(1, k)}, 16)
    yield Case("y = Slice(x, A, B, C, C)", on_rows(real, A=ints(1), B=ints(999), C=ints(2)))
    yield Case("y, z = Split <axis = 2, num_outputs = 2> (x)", on_rows(real))
    yield Case("y = Transpose <perm = [0, 2, 1]> (x)", on_rows(real))
    yield Case("y = ReverseSequence(x, l)", on_rows(real, l=whole(16, 16)))
    for mode in ("constant", "reflect", "edge"):
        pads = on_images(P=lambda k: ints(0, 0, k, k, 0, 0, k, k))
        yield Case(f'y = Pad <mode = "{mode}"> (x, P)', pads, 3)
    yield Case("y = DepthToSpace <blocksize = 2> (x)", on_images())
    yield Case("y = SpaceToDepth <blocksize = 2> (x)", on_images())


def spatial() -> Iterator[Case]:
    filters = on_images(W=lambda k: real(32, 32, 3, 3))
    window = "kernel_shape = [{k}, {k}]"
    yield Case("y = Conv <dilations = [{k}, {k}]> (x, W)", filters, 3)
    yield Case("y = Conv(x, W)", on_images(W=lambda k: real(16, 32, 1, k)), 3)
    yield Case("y = Conv <group = 32> (x, W)", on_images(W=lambda k: real(32, 1, k, k)), 3)
    yield Case("y = ConvTranspose <dilations = [{k}, {k}]> (x, W)", filters, 3)
    yield Case("y = ConvTranspose <dilations = [{k}, {k}], strides = [2, 2]> (x, W)", filters, 3)
    yield Case("y = ConvTranspose <strides = [1, {k}]> (x, W)", filters, 2)
    for call in ("y = MaxPool", "y, i = MaxPool", "y = AveragePool", "y = LpPool"):
        yield Case(f"{call} <{window}> (x)", on_images(), 2)
        volume = lambda n, _: {"x": real(1, 8, n, 48, 48)}  # noqa: E731
        yield Case(f"{call} <kernel_shape = [2, 2, {{k}}]> (x)", volume, 2)
    volumes = lambda n, k: {"x": real(1, 16, n, 24, 32), "W": real(16, 16, 3, 3, k)}  # noqa: E731
    yield Case("y = Conv (x, W)", volumes, 2)
    for name in ("GlobalAveragePool", "GlobalMaxPool", "MeanVarianceNormalization"):
        yield Case(f"y = {name}(x)", on_images())
    yield Case("y = LRN <size = {odd}> (x)", on_images(), 2)
    channels = on_images(S=lambda _: positive(32))
    yield Case("y = BatchNormalization(x, S, S, S, S)", channels)
    yield Case("y = InstanceNormalization(x, S, S)", channels)
    yield Case("y = GroupNormalization <num_groups = 8> (x, S, S)", channels)
    for mode in ("nearest", "linear", "cubic"):
        scales = on_images(S=lambda k: np.array([1, 1, 1.5, k], np.float32))
        yield Case(f'y = Resize <mode = "{mode}"> (x, "", S)', scales, 1)
        grid = lambda n, _: {"x": real(1, 16, 96, 96), "g": real(1, 4 * n, 128, 2)}  # noqa: E731
        yield Case(f'y = GridSample <mode = "{mode}"> (x, g)', grid)
    shrunk = on_images(S=lambda k: np.array([1, 1, 1 / k, 1 / k], np.float32))
    yield Case('y = Resize <mode = "linear", antialias = 1> (x, "", S)', shrunk, 2)
    yield Case(
        "y = Col2Im(x, s, B)",
        lambda n, k: {"x": real(1, 16 * k, 4 * n * 64), "s": ints(4 * n, 63 + k), "B": ints(1, k)},
        3,
    )
    yield Case(
        "y = DeformConv(x, W, o)",
        lambda n, _: {
            "x": real(1, 32, n + 2, 66),
            "W": real(32, 32, 3, 3),
            "o": real(1, 18, n, 64),
        },
    )


def boxes() -> Iterator[Case]:
    def regions(n: int, k: int) -> dict[str, Any]:
        listed = np.concatenate([corners(3 * n, 200, 12), np.array([[0, 0, 199, 199]], np.float32)])
        return {"x": real(1, 64, 200, 200), "r": listed, "b": whole(1, 3 * n + 1)}

    def scored(n: int, k: int) -> dict[str, Any]:
        limits = {"M": ints(k), "I": np.array([0.5], np.float32), "T": np.array([0.8], np.float32)}
        return {"b": corners(100 * n, 600, 80)[None], "s": positive(1, 20, 100 * n)} | limits

    def pooled(n: int, k: int) -> dict[str, Any]:
        return {"x": real(1, 64, 50, 50), "r": np.pad(corners(3 * n, 50, 20), ((0, 0), (1, 0)))}

    yield Case("y = RoiAlign <output_height = 7, output_width = {k}> (x, r, b)", regions, 7, 16)
    sampled = "output_height = 7, output_width = 7, sampling_ratio = {k}"
    yield Case(f"y = RoiAlign <{sampled}> (x, r, b)", regions, 1, 16)
    yield Case("y = MaxRoiPool <pooled_shape = [7, {k}]> (x, r)", pooled, 3, 16)
    yield Case("y = NonMaxSuppression(b, s, M, I, T)", scored, 30)


def spectrum_of(x: Any) -> Any:
    return np.fft.rfft(x.astype(float), axis=1).view(float)


def products_and_signals() -> Iterator[Case]:
    def layer(gates: int) -> Maker:
        return lambda n, k: {
            "x": real(4 * n, 2, 64),
            "W": real(1, gates * k, 64) / 8,
            "R": real(1, gates * k, k) / k,
        }

    yield Case("y = MatMul(x, W)", on_rows(real, W=real(1024, 256)))
    yield Case("y = Gemm <transB = 1> (x, x)", lambda n, _: {"x": real(4 * n, 256)})
    yield Case('y = Einsum <equation = "bij,bkj->bik"> (x, z)', on_rows(real, "x z"))
    codes = on_rows(
        lambda *s: whole(128, *s, dtype=np.uint8), W=whole(64, 1024, 256, dtype=np.int8)
    )
    yield Case("y = MatMulInteger(x, W)", codes)
    heads = lambda n, _: {name: real(1, 4, 4 * n, 64) for name in "qkv"}  # noqa: E731
    yield Case("y = Attention(q, k, v)", heads, opset=23)
    for name, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        yield Case(f"y = {name} <hidden_size = {{k}}> (x, W, R)", layer(gates), 48)
    yield Case("y = LSTM <hidden_size = {k}, clip = 3.0> (x, W, R)", layer(4), 48)
    for points in (512, 397):
        yield Case("y = DFT(x)", lambda n, k: {"x": real(2 * n, k, 2)}, points)
    signal = lambda n, _: {"x": real(1, n << 10, 1)}  # noqa: E731
    yield Case("y = DFT <onesided = 1> (x)", signal, oracle=spectrum_of)
    framed = lambda n, k: {"x": real(1, 1000 * n, 1), "H": np.int64(160), "W": real(k)}  # noqa: E731
    yield Case("y = STFT(x, H, W)", framed, 400)
    labelled = lambda n, k: {"x": real(8 * n, k), "t": whole(k, 8 * n)}  # noqa: E731
    yield Case("y = SoftmaxCrossEntropyLoss(x, t)", labelled, 1000)
    for name in ("RandomNormalLike", "RandomUniformLike", "Bernoulli"):
        yield Case(f"y = {name}(x)", on_rows(positive), opset=21)
    logits = lambda n, _: {"x": real(8 * n, 1000)}  # noqa: E731
    yield Case("y = Multinomial <sample_size = {k}> (x)", logits, 50, 21)


def all_cases() -> Iterator[Case]:
    for family in (elementwise, along_axes, moving, spatial, boxes, products_and_signals):
        yield from family()
