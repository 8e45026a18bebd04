from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
import os
from typing import Any

import tandem._dtype
import tandem._outputs
import tandem._types

_version: str = "0.1.0"

class DeviceInfo:
    """What a device is and what it can do."""

    def __repr__(self) -> str: ...
    @property
    def id(self) -> str:
        """The name that opens it."""

    @property
    def kind(self) -> str:
        """'cpu', 'opencl_cpu', 'opencl_gpu' or 'opencl_accelerator'."""

    @property
    def name(self) -> str: ...
    @property
    def vendor(self) -> str: ...
    @property
    def driver(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def compute_units(self) -> int: ...
    @property
    def memory_bytes(self) -> int: ...
    @property
    def discrete(self) -> bool: ...
    @property
    def features(self) -> list[str]: ...
    @property
    def warnings(self) -> list[str]: ...

def devices() -> list[DeviceInfo]:
    """The CPU, and then each usable OpenCL device."""

class Device:
    """
    The CPU backend or an OpenCL device. It is opened once for each set of options, and pickles as its name.
    """

    def __init__(
        self,
        name: str = "auto",
        *,
        threads: int = 0,
        cpu_isa: str = "",
        cache_folder: str | os.PathLike | None = None,
        tuning_file: str | os.PathLike | None = None,
        check: bool = False,
    ) -> None:
        """
        Opens 'auto', 'cpu', 'opencl', 'opencl:INDEX' or 'opencl:PART_OF_NAME'.
        """

    @property
    def info(self) -> DeviceInfo: ...
    def finish(self) -> None:
        """Waits for all the work that has been started on it."""

    def __eq__(self, arg: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __repr__(self) -> str: ...
    def __reduce__(self) -> tuple: ...

class Tensor:
    """A dense row-major array on a device. `asarray` makes one."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> tandem._dtype.DType: ...
    @property
    def device(self) -> Device: ...
    def to(self, device: Device | str) -> Tensor:
        """This tensor if it is on that device, and otherwise a copy there."""

    def map(self) -> Tensor:
        """
        Waits, and gives a tensor on the CPU with the same elements. Where memory is unified, nothing is copied. The device cannot use this tensor while that one or its arrays exist.
        """

    def numpy(self) -> tandem._types.NumPyArray:
        """
        Waits for the values. On the CPU the array shares their memory. bf16 becomes f32.
        """

    def tolist(self) -> Any: ...
    def item(self) -> Any: ...
    def __float__(self) -> float: ...
    def __int__(self) -> int: ...
    def __bool__(self) -> bool: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: object | None) -> Tensor: ...
    def __array__(
        self, dtype: tandem._types.DTypeLike | None = None, copy: bool | None = None
    ) -> tandem._types.NumPyArray: ...
    def __dlpack__(
        self,
        *,
        stream: object | None = None,
        max_version: object | None = None,
        dl_device: object | None = None,
        copy: bool | None = None,
    ) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]:
        """The host, to which a tensor on an OpenCL device is copied."""

    def __repr__(self) -> str: ...
    def __getstate__(self) -> tuple: ...
    def __setstate__(self, arg: tuple, /) -> None: ...

    __array_priority__: int = 100

    def __neg__(self) -> Tensor: ...
    def __abs__(self) -> Tensor: ...
    def __invert__(self) -> Tensor: ...
    def __add__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __radd__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __sub__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __rsub__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __mul__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __rmul__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __mod__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __rmod__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __pow__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __rpow__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __and__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __rand__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __or__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __ror__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __xor__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __rxor__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __lshift__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __rlshift__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __rshift__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __rrshift__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __eq__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __ne__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __lt__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __le__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __gt__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __ge__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __truediv__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __rtruediv__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __matmul__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...
    def __rmatmul__(self, arg: tandem._types.ArrayLike, /) -> Tensor: ...

def asarray(
    values: tandem._types.ArrayLike,
    dtype: tandem._types.DTypeLike | None = None,
    device: Device | str | None = None,
) -> Tensor:
    """
    A tensor from a NumPy or PyTorch array, or from anything that NumPy takes. On the CPU, which is the default, it shares the memory of an array that is C-contiguous.
    """

def load_tensor(path: str | os.PathLike, device: Device | str = "cpu") -> Tensor:
    """Reads a .npy file, or an ONNX tensor from a .pb file."""

def load_safetensors(path: str | os.PathLike, device: Device | str = "cpu") -> dict[str, Tensor]:
    """Reads every tensor of a safetensors file."""

def negative(x: tandem._types.ArrayLike) -> Tensor:
    """-x"""

def abs(x: tandem._types.ArrayLike) -> Tensor:
    """The magnitude."""

def sign(x: tandem._types.ArrayLike) -> Tensor:
    """-1, 0 or 1."""

def bitwise_not(x: tandem._types.ArrayLike) -> Tensor:
    """~x, which on bool is logical."""

def exp(x: tandem._types.ArrayLike) -> Tensor:
    """e to the power of x."""

def log(x: tandem._types.ArrayLike) -> Tensor:
    """The natural logarithm."""

def expm1(x: tandem._types.ArrayLike) -> Tensor:
    """exp(x) - 1, which is accurate near 0."""

def log1p(x: tandem._types.ArrayLike) -> Tensor:
    """log(1 + x), which is accurate near 0."""

def sqrt(x: tandem._types.ArrayLike) -> Tensor:
    """The square root."""

def erf(x: tandem._types.ArrayLike) -> Tensor:
    """The error function."""

def sin(x: tandem._types.ArrayLike) -> Tensor:
    """The sine."""

def cos(x: tandem._types.ArrayLike) -> Tensor:
    """The cosine."""

def tan(x: tandem._types.ArrayLike) -> Tensor:
    """The tangent."""

def asin(x: tandem._types.ArrayLike) -> Tensor:
    """The inverse sine."""

def acos(x: tandem._types.ArrayLike) -> Tensor:
    """The inverse cosine."""

def atan(x: tandem._types.ArrayLike) -> Tensor:
    """The inverse tangent."""

def sinh(x: tandem._types.ArrayLike) -> Tensor:
    """The hyperbolic sine."""

def cosh(x: tandem._types.ArrayLike) -> Tensor:
    """The hyperbolic cosine."""

def tanh(x: tandem._types.ArrayLike) -> Tensor:
    """The hyperbolic tangent."""

def asinh(x: tandem._types.ArrayLike) -> Tensor:
    """The inverse hyperbolic sine."""

def acosh(x: tandem._types.ArrayLike) -> Tensor:
    """The inverse hyperbolic cosine."""

def atanh(x: tandem._types.ArrayLike) -> Tensor:
    """The inverse hyperbolic tangent."""

def floor(x: tandem._types.ArrayLike) -> Tensor:
    """Rounds down."""

def ceil(x: tandem._types.ArrayLike) -> Tensor:
    """Rounds up."""

def round(x: tandem._types.ArrayLike) -> Tensor:
    """Rounds, with ties to the even neighbour."""

def relu(x: tandem._types.ArrayLike) -> Tensor:
    """max(x, 0)"""

def sigmoid(x: tandem._types.ArrayLike) -> Tensor:
    """1 / (1 + exp(-x))"""

def hard_swish(x: tandem._types.ArrayLike) -> Tensor:
    """x * clip(x / 6 + 0.5, 0, 1)"""

def silu(x: tandem._types.ArrayLike) -> Tensor:
    """x * sigmoid(x)"""

def gelu(x: tandem._types.ArrayLike) -> Tensor:
    """x * (1 + erf(x / sqrt(2))) / 2"""

def gelu_tanh(x: tandem._types.ArrayLike) -> Tensor:
    """GELU's approximation through tanh."""

def softplus(x: tandem._types.ArrayLike) -> Tensor:
    """log(1 + exp(x))"""

def add(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a + b"""

def subtract(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a - b"""

def multiply(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a * b"""

def divide(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a / b. Integers round towards zero, and by zero give 0."""

def prelu(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a times b where a is negative, and a elsewhere."""

def fmod(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """What is left after a division, with the sign of a."""

def remainder(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a % b, with the sign of b."""

def power(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a ** b"""

def minimum(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """The lesser, or a NaN on either side."""

def maximum(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """The greater, or a NaN on either side."""

def bitwise_and(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a & b"""

def bitwise_or(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a | b"""

def bitwise_xor(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a ^ b"""

def left_shift(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a << b"""

def right_shift(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a >> b"""

def equal(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a == b"""

def not_equal(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a != b"""

def less(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a < b"""

def less_equal(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a <= b"""

def greater(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a > b"""

def greater_equal(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a >= b"""

def clip(x: tandem._types.ArrayLike, lowest: float, highest: float) -> Tensor:
    """min(max(x, lowest), highest)"""

def where(
    condition: tandem._types.ArrayLike, a: tandem._types.ArrayLike, b: tandem._types.ArrayLike
) -> Tensor:
    """a where the condition holds, and b elsewhere."""

def cast(x: tandem._types.ArrayLike, dtype: tandem._types.DTypeLike) -> Tensor:
    """
    A float becomes an integer by rounding towards zero and saturating, and NaN gives 0.
    """

def leaky_relu(x: tandem._types.ArrayLike, alpha: float = 0.01) -> Tensor:
    """x, or alpha * x below 0."""

def elu(x: tandem._types.ArrayLike, alpha: float = 1.0) -> Tensor:
    """x, or alpha * (exp(x) - 1) below 0."""

def hard_sigmoid(x: tandem._types.ArrayLike, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    """clip(alpha * x + beta, 0, 1)"""

def quantize(
    x: tandem._types.ArrayLike, scale: tandem._types.ArrayLike, zero: tandem._types.ArrayLike
) -> Tensor:
    """round(x / scale) + zero, saturated to the zero point's type."""

def dequantize(
    x: tandem._types.ArrayLike,
    scale: tandem._types.ArrayLike,
    zero: tandem._types.ArrayLike | None = None,
) -> Tensor:
    """(x - zero) * scale"""

def sum(
    x: tandem._types.ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False
) -> Tensor:
    """The sum along some axes, or all."""

def prod(
    x: tandem._types.ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False
) -> Tensor:
    """The product along some axes, or all."""

def mean(
    x: tandem._types.ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False
) -> Tensor:
    """The mean along some axes, or all. Integers round towards zero."""

def min(
    x: tandem._types.ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False
) -> Tensor:
    """The least value along some axes, or all. Any NaN is the result."""

def max(
    x: tandem._types.ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False
) -> Tensor:
    """The greatest value along some axes, or all. Any NaN is the result."""

def argmin(x: tandem._types.ArrayLike, axis: int, keepdims: bool = False) -> Tensor:
    """The index of the first least value."""

def argmax(x: tandem._types.ArrayLike, axis: int, keepdims: bool = False) -> Tensor:
    """The index of the first greatest value."""

def cumsum(x: tandem._types.ArrayLike, axis: int) -> Tensor:
    """Running sums."""

def cumprod(x: tandem._types.ArrayLike, axis: int) -> Tensor:
    """Running products."""

def softmax(x: tandem._types.ArrayLike, axis: int = -1) -> Tensor:
    """exp(x) / sum(exp(x))"""

def log_softmax(x: tandem._types.ArrayLike, axis: int = -1) -> Tensor:
    """log(softmax(x))"""

def full(
    shape: Sequence[int],
    value: float,
    dtype: tandem._types.DTypeLike = "f32",
    device: Device | str = "cpu",
) -> Tensor:
    """A tensor with one value everywhere."""

def reshape(x: tandem._types.ArrayLike, shape: Sequence[int]) -> Tensor:
    """The same memory with another shape. One extent may be -1."""

def transpose(x: tandem._types.ArrayLike, axes: Sequence[int] = ()) -> Tensor:
    """Permutes the axes, or reverses them."""

def broadcast_to(x: tandem._types.ArrayLike, shape: Sequence[int]) -> Tensor:
    """Repeats axes of extent 1."""

def tile(x: tandem._types.ArrayLike, counts: Sequence[int]) -> Tensor:
    """Copies of x side by side, with a count for each axis."""

def concat(tensors: Sequence[tandem._types.ArrayLike], axis: int = 0) -> Tensor:
    """Joins tensors along an axis."""

def pad(
    x: tandem._types.ArrayLike, pads: Sequence[int], mode: str = "constant", value: float = 0
) -> Tensor:
    """
    `pads` has every axis's start and then every end. The mode may also be 'edge', 'reflect' or 'wrap'.
    """

def _slice(
    x: tandem._types.ArrayLike, ranges: Sequence[tuple[int | None, int | None, int]]
) -> Tensor: ...
def take(x: tandem._types.ArrayLike, indices: tandem._types.ArrayLike, axis: int) -> Tensor:
    """The slices of an axis that the indices name."""

def take_along_axis(
    x: tandem._types.ArrayLike, indices: tandem._types.ArrayLike, axis: int
) -> Tensor:
    """The elements of an axis that the indices name."""

def put_along_axis(
    x: tandem._types.ArrayLike,
    indices: tandem._types.ArrayLike,
    values: tandem._types.ArrayLike,
    axis: int,
    how: str = "replace",
) -> Tensor:
    """
    A copy of x with values put in. `how` may also be 'add', 'multiply', 'min' or 'max'.
    """

def argsort(x: tandem._types.ArrayLike, axis: int = -1, descending: bool = False) -> Tensor:
    """The indices of a stable sort."""

def top_k(
    x: tandem._types.ArrayLike, k: int, axis: int = -1, largest: bool = True
) -> tuple[Tensor, Tensor]:
    """The first k values in order, and their indices."""

def nonzero(x: tandem._types.ArrayLike) -> Tensor:
    """The positions of the elements that are not zero, as [rank, count]."""

def non_max_suppression(
    boxes: tandem._types.ArrayLike,
    scores: tandem._types.ArrayLike,
    *,
    iou_threshold: float = 0.5,
    score_threshold: float | None = None,
    max_per_class: int | None = None,
) -> Tensor:
    """
    The rows (batch, class, box) that are kept, of boxes [batch, boxes, 4] with scores [batch, classes, boxes].
    """

def fft(x: tandem._types.ArrayLike, n: int | None = None, axis: int = -1) -> Tensor:
    """
    The Fourier transform. A complex tensor has a last axis of 2, which `axis` does not count.
    """

def ifft(x: tandem._types.ArrayLike, n: int | None = None, axis: int = -1) -> Tensor:
    """The inverse of `fft`."""

def rfft(x: tandem._types.ArrayLike, n: int | None = None, axis: int = -1) -> Tensor:
    """The first n // 2 + 1 frequencies of a real tensor."""

def irfft(x: tandem._types.ArrayLike, n: int | None = None, axis: int = -1) -> Tensor:
    """The inverse of `rfft`."""

def stft(signal: tandem._types.ArrayLike, window: tandem._types.ArrayLike, hop: int) -> Tensor:
    """
    The `rfft` of each frame times the window, as [..., frames, frequencies, 2].
    """

def block_matmul(
    x: tandem._types.ArrayLike,
    codes: tandem._types.ArrayLike,
    scales: tandem._types.ArrayLike,
    zeros: tandem._types.ArrayLike | None = None,
    *,
    bits: int = 4,
    block_size: int = 32,
    codebook: str = "integers",
    int8_activations: bool = False,
) -> Tensor:
    """
    x times the transpose of weights that are quantised in blocks, as MatMulNBits has them.
    """

def update_rows(
    cache: tandem._types.ArrayLike, rows: tandem._types.ArrayLike, offsets: tandem._types.ArrayLike
) -> Tensor:
    """
    A cache [batch, heads, capacity, head_dim], with rows written from the offsets on.
    """

def matmul(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> Tensor:
    """a @ b, as in NumPy."""

def matmul_integer(
    a: tandem._types.ArrayLike,
    b: tandem._types.ArrayLike,
    a_zero: tandem._types.ArrayLike | None = None,
    b_zero: tandem._types.ArrayLike | None = None,
) -> Tensor:
    """The exact i32 product of 8-bit matrices less their zero points."""

def gemm(
    a: tandem._types.ArrayLike,
    b: tandem._types.ArrayLike,
    c: tandem._types.ArrayLike | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Tensor:
    """alpha * a @ b + beta * c, for matrices."""

def einsum(equation: str, /, *operands: tandem._types.ArrayLike) -> Tensor:
    """NumPy's einsum."""

def attention(
    queries: tandem._types.ArrayLike,
    keys: tandem._types.ArrayLike,
    values: tandem._types.ArrayLike,
    mask: tandem._types.ArrayLike | None = None,
    *,
    scale: float | None = None,
    causal: bool = False,
    past: int = 0,
    window: int | None = None,
    soft_cap: float = 0.0,
    lengths: tandem._types.ArrayLike | None = None,
    sinks: tandem._types.ArrayLike | None = None,
) -> Tensor:
    """
    softmax(scale Q K^T + mask) V, for tensors of [batch, heads, tokens, head_dim].
    """

def rotary_embedding(
    x: tandem._types.ArrayLike,
    cosines: tandem._types.ArrayLike,
    sines: tandem._types.ArrayLike,
    interleaved: bool = False,
) -> Tensor:
    """Rotates pairs at the start of each row."""

def conv(
    x: tandem._types.ArrayLike,
    weights: tandem._types.ArrayLike,
    bias: tandem._types.ArrayLike | None = None,
    *,
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    groups: int = 1,
    auto_pad: str = "none",
    layout: str = "channels_first",
) -> Tensor:
    """
    Convolution with weights [outputs, inputs / groups, kernel...]. `pads` has every axis's start and then every end.
    """

def conv_integer(
    x: tandem._types.ArrayLike,
    weights: tandem._types.ArrayLike,
    x_zero: tandem._types.ArrayLike | None = None,
    weights_zero: tandem._types.ArrayLike | None = None,
    *,
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    groups: int = 1,
    auto_pad: str = "none",
    layout: str = "channels_first",
) -> Tensor:
    """The exact i32 convolution of 8-bit tensors less their zero points."""

def conv_transpose(
    x: tandem._types.ArrayLike,
    weights: tandem._types.ArrayLike,
    bias: tandem._types.ArrayLike | None = None,
    *,
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    groups: int = 1,
    output_padding: Sequence[int] = (),
) -> Tensor:
    """
    Transposed convolution with weights [inputs, outputs / groups, kernel...].
    """

def max_pool(
    x: tandem._types.ArrayLike,
    kernel: Sequence[int],
    *,
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    ceil_mode: bool = False,
    auto_pad: str = "none",
    layout: str = "channels_first",
) -> Tensor:
    """The greatest value of each window."""

def average_pool(
    x: tandem._types.ArrayLike,
    kernel: Sequence[int],
    *,
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    auto_pad: str = "none",
    layout: str = "channels_first",
) -> Tensor:
    """The mean of each window."""

def global_max_pool(x: tandem._types.ArrayLike, layout: str = "channels_first") -> Tensor:
    """The greatest value of each channel."""

def global_average_pool(x: tandem._types.ArrayLike, layout: str = "channels_first") -> Tensor:
    """The mean of each channel."""

def batch_norm(
    x: tandem._types.ArrayLike,
    scale: tandem._types.ArrayLike,
    bias: tandem._types.ArrayLike,
    mean: tandem._types.ArrayLike,
    variance: tandem._types.ArrayLike,
    epsilon: float = 1e-05,
    layout: str = "channels_first",
) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) * scale + bias"""

def layer_norm(
    x: tandem._types.ArrayLike,
    scale: tandem._types.ArrayLike | None = None,
    bias: tandem._types.ArrayLike | None = None,
    axis: int = -1,
    epsilon: float = 1e-05,
) -> Tensor:
    """Normalises the axes from `axis` on, and then scales and shifts them."""

def rms_norm(
    x: tandem._types.ArrayLike,
    scale: tandem._types.ArrayLike | None = None,
    axis: int = -1,
    epsilon: float = 1e-05,
) -> Tensor:
    """
    x / sqrt(mean(x ** 2) + epsilon) * scale, over the axes from `axis` on.
    """

def group_norm(
    x: tandem._types.ArrayLike,
    groups: int,
    scale: tandem._types.ArrayLike,
    bias: tandem._types.ArrayLike,
    epsilon: float = 1e-05,
) -> Tensor:
    """Normalises each group of channels of each channels-first image."""

def resize(
    x: tandem._types.ArrayLike,
    shape: Sequence[int],
    mode: str = "linear",
    *,
    coordinates: str = "half_pixel",
    rounding: str = "half_down",
    cubic_a: float = -0.75,
    antialias: bool = False,
    exclude_outside: bool = False,
) -> Tensor:
    """
    Interpolates each axis to a new extent, as ONNX does: 'nearest', 'linear' or 'cubic'.
    """

def grid_sample(
    x: tandem._types.ArrayLike,
    grid: tandem._types.ArrayLike,
    mode: str = "linear",
    *,
    padding: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """
    Reads [batch, channels, ...] at the points of a grid, which run from -1 to 1.
    """

def roi_align(
    x: tandem._types.ArrayLike,
    boxes: tandem._types.ArrayLike,
    batch_indices: tandem._types.ArrayLike,
    height: int,
    width: int,
    *,
    samples: int = 0,
    scale: float = 1.0,
    half_pixel: bool = True,
    mode: str = "average",
) -> Tensor:
    """
    Pools boxes (x1, y1, x2, y2), each from the image that `batch_indices` names.
    """

class ValueInfo:
    """An input or output, as the model declares it."""

    def __repr__(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> tandem._dtype.DType | None:
        """None for an output that is declared by its name alone."""

    @property
    def shape(self) -> list[int | str | None] | None:
        """An open extent is its name or None. With an open rank, this is None."""

    @property
    def is_sequence(self) -> bool:
        """It is a list of such tensors."""

    @property
    def is_optional(self) -> bool:
        """It may be None."""

class StepInfo:
    """One kernel of a plan."""

    def __repr__(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def nodes(self) -> list[str]:
        """Every node of the model whose work it does."""

    @property
    def operators(self) -> list[str]:
        """The main one, and then those fused into it."""

    @property
    def kernel(self) -> str: ...
    @property
    def runs(self) -> int:
        """How often a loop ran it."""

    @property
    def fallback_reason(self) -> str:
        """Why it runs on the CPU, if it does."""

class PlanInfo:
    """A plan as compiled for one set of input shapes."""

    def __repr__(self) -> str: ...
    @property
    def steps(self) -> list[StepInfo]: ...
    @property
    def launches(self) -> int: ...
    @property
    def workspace_bytes(self) -> int: ...
    @property
    def constant_bytes(self) -> int: ...
    @property
    def waits_at(self) -> str | None:
        """The first node whose steps depend on the data. `prepare` stops there."""

    @property
    def recompiles_for(self) -> str | None:
        """
        Why a language model is compiled for each length of its cache, if it is.
        """

class Model:
    """A network and its weights, tied to no device. It pickles whole."""

    @staticmethod
    def load(path: str | os.PathLike) -> Model:
        """
        Reads an ONNX file. Weights that are overwritten before a plan has read them raise FileError.
        """

    @staticmethod
    def from_bytes(onnx: bytes, external_data: Mapping[str, bytes] = {}) -> Model:
        """
        Reads an ONNX file's contents, with those of its external data by location.
        """

    @staticmethod
    def trace(function: Callable[..., Any], /, *examples: tandem._types.Inputs) -> Model:
        """
        Records the operators that a function applies to tensors of the examples' types. A dict of examples names them.
        """

    @property
    def inputs(self) -> list[ValueInfo]: ...
    @property
    def optional_inputs(self) -> list[ValueInfo]:
        """Those that have default values, and may be given by name."""

    @property
    def outputs(self) -> list[ValueInfo]: ...
    @property
    def metadata(self) -> dict[str, str]:
        """The file's `metadata_props`, such as a detector's class names."""

    def __call__(
        self, /, *inputs: tandem._types.Inputs, **named: tandem._types.ArrayLike
    ) -> tandem._outputs.NamedOutputs:
        """Within a function that is being traced, records this model."""

    def then(self, next: Model) -> Model:
        """This model, with its outputs as the inputs of another."""

    def operator_counts(self) -> dict[str, int]:
        """How many times it uses each operator."""

    def compile(
        self,
        device: Device | str = "auto",
        precision: str = "f32",
        *,
        allow_fallback: bool = True,
        optimize: bool = True,
        tuning: str = "off",
        tuning_seconds: float = 0.0,
    ) -> Plan:
        """
        The precision may be 'f32', 'tf32', 'f16' or 'bf16', and tuning 'off', 'rapid', 'normal' or 'exhaustive'.
        """

    def __getstate__(self) -> tuple: ...
    def __setstate__(self, arg: tuple, /) -> None: ...

class Plan:
    """
    A model compiled for a device. Many threads may run it. Unpickling compiles it again, for whatever the device's name means there.
    """

    def run(
        self,
        /,
        *inputs: tandem._types.Inputs,
        memory_limit: int | None = None,
        timeout: float | None = None,
        seed: int | None = None,
        **named: tandem._types.Inputs,
    ) -> tandem._outputs.NamedOutputs:
        """
        Takes arrays by position and by name, or one list or dict of them, and gives the outputs. The limits are in bytes and seconds. `seed` fixes random operators. A sequence is a list, and an optional may be None.
        """

    def run_into(
        self,
        inputs: tandem._types.Inputs,
        outputs: tandem._types.Outputs,
        *,
        memory_limit: int | None = None,
        timeout: float | None = None,
    ) -> None:
        """Runs into your own array or tensor, or a list or dict of them."""

    def prepare(self, shapes: tandem._types.Shapes) -> PlanInfo:
        """Compiles for these input shapes, and describes the result."""

    def describe(
        self, /, *inputs: tandem._types.Inputs, **named: tandem._types.ArrayLike
    ) -> PlanInfo:
        """
        Runs once, and describes all the stages and loop bodies that it goes through.
        """

    def profile(
        self, /, *inputs: tandem._types.Inputs, **named: tandem._types.ArrayLike
    ) -> list[tuple[StepInfo, float]]:
        """
        Runs once with a wait after each step, and gives each with its milliseconds.
        """

    def warm_up(self, /, *inputs: tandem._types.Inputs, **named: tandem._types.Inputs) -> None:
        """
        Runs once, and waits for what would otherwise be built in the background.
        """

    @property
    def model(self) -> Model: ...
    @property
    def device(self) -> Device: ...
    def __getstate__(self) -> tuple: ...
    def __setstate__(self, arg: tuple, /) -> None: ...

class Decoder:
    """
    A batch of sequences in a language model, with their KV cache on the plan's device. A call that fails leaves it as it was.
    """

    def __init__(
        self,
        plan: Plan,
        capacity: int = 2048,
        *,
        inputs: Mapping[str, tandem._types.ArrayLike] = {},
        ids: str = "",
        mask: str = "",
        positions: str = "",
        logits: str = "",
        caches: Sequence[tuple[str, str]] = (),
    ) -> None:
        """
        `inputs` has the model's others, such as an encoder's states. The rest are for a model with unusual names: `caches` has each past with its present, a layer's keys before its values.
        """

    def run(
        self,
        ids: tandem._types.ArrayLike,
        mask: tandem._types.ArrayLike | None = None,
        *,
        memory_limit: int | None = None,
        timeout: float | None = None,
    ) -> list[Tensor]:
        """
        Appends ids [batch, n], and gives their logits and then any other outputs. The mask has 0 for padding.
        """

    def truncate(self, length: int) -> None:
        """Forgets all but the first tokens."""

    def generate(
        self,
        prompt: tandem._types.ArrayLike,
        max_new_tokens: int | None = None,
        *,
        stop: int | Iterable[int] | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        repetition_penalty: float | None = None,
        seed: int | None = None,
    ) -> Iterator[int]:
        """
        Appends a prompt, and yields new tokens up to and with a stop token. It is greedy by default.
        """

    def prepare(self) -> PlanInfo:
        """Compiles the steps that make one token, and describes them."""

    @property
    def length(self) -> int: ...
    @property
    def capacity(self) -> int: ...
    @property
    def vocabulary(self) -> int: ...
    @property
    def end_tokens(self) -> list[int]:
        """
        Those of the configuration beside the model, at which `generate` stops by default.
        """

    @property
    def device(self) -> Device: ...

def _check(
    plan: Plan,
    inputs: tuple,
    named: dict,
    rtol: float | None,
    atol: float | None,
    reproducer: str | os.PathLike | None,
) -> dict: ...
def _check_decoder(
    decoder: Decoder,
    prompt: Sequence[int],
    new_tokens: int,
    rtol: float | None,
    atol: float | None,
    reproducer: str | os.PathLike | None,
) -> dict: ...
