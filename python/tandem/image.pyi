"""Image operators, with OpenCV's conventions."""

from collections.abc import Sequence

import tandem._core
import tandem._types

def convert_color(
    image: tandem._types.ArrayLike, source: str, target: str, standard: str = "bt601"
) -> tandem._core.Tensor:
    """
    Among 'gray', 'rgb', 'bgr', 'rgba' and 'bgra', and from 'nv12', 'nv21' and 'yuyv' in 'bt601' or 'bt709'.
    """

def from_pitched(
    rows: tandem._types.ArrayLike, width: int, channels: int = 1
) -> tandem._core.Tensor:
    """The image at the start of each row of [rows, pitch]."""

def resize(
    image: tandem._types.ArrayLike,
    size: int | tuple[int, int],
    mode: str = "linear",
    antialias: bool = False,
) -> tandem._core.Tensor:
    """To (height, width), by 'nearest', 'linear', 'cubic' or 'area'."""

def letterbox(
    image: tandem._types.ArrayLike,
    size: int | tuple[int, int],
    fill: float = 0.0,
    mode: str = "linear",
    antialias: bool = False,
) -> tandem._core.Tensor:
    """Resizes an image to just fit, and pads it evenly."""

def letterbox_box(
    picture: int | tuple[int, int], size: int | tuple[int, int]
) -> tuple[int, int, int, int]:
    """Where a letterbox has the picture: (top, left, height, width)."""

def warp_affine(
    image: tandem._types.ArrayLike,
    matrix: tandem._types.ArrayLike,
    size: int | tuple[int, int],
    mode: str = "linear",
    border: str = "constant",
    value: float = 0.0,
) -> tandem._core.Tensor:
    """The 2 x 3 matrix takes the image's (x, y, 1) to the result's."""

def warp_perspective(
    image: tandem._types.ArrayLike,
    matrix: tandem._types.ArrayLike,
    size: int | tuple[int, int],
    mode: str = "linear",
    border: str = "constant",
    value: float = 0.0,
) -> tandem._core.Tensor:
    """The 3 x 3 matrix takes the image's (x, y, 1) to the result's."""

def preprocess(
    frame: tandem._types.ArrayLike,
    size: int | tuple[int, int],
    *,
    source: str = "rgb",
    target: str = "rgb",
    standard: str = "bt601",
    picture: int | tuple[int, int] | None = None,
    fit: str = "stretch",
    shorter_side: int = 0,
    fill: float = 0.0,
    mode: str = "linear",
    antialias: bool = False,
    mean: float | Sequence[float] = 0.0,
    std: float | Sequence[float] = 1.0,
    dtype: tandem._types.DTypeLike = "f32",
    layout: str = "channels_first",
) -> tandem._core.Tensor:
    """
    A network's input from a frame, in one kernel. The fit may also be 'letterbox' or 'crop'.
    """

def filter2d(
    image: tandem._types.ArrayLike,
    kernel: tandem._types.ArrayLike,
    border: str = "reflect_101",
    value: float = 0.0,
) -> tandem._core.Tensor:
    """Correlation with a matrix."""

def gaussian_blur(
    image: tandem._types.ArrayLike,
    size: int | tuple[int, int],
    sigma: float = 0.0,
    border: str = "reflect_101",
    value: float = 0.0,
) -> tandem._core.Tensor:
    """A size or a sigma of 0 is worked out from the other."""

def box_blur(
    image: tandem._types.ArrayLike,
    size: int | tuple[int, int],
    border: str = "reflect_101",
    value: float = 0.0,
) -> tandem._core.Tensor:
    """The mean of each window."""

def median_blur(
    image: tandem._types.ArrayLike, size: int, border: str = "replicate", value: float = 0.0
) -> tandem._core.Tensor:
    """The median of each window of 3 or 5."""

def sobel(
    image: tandem._types.ArrayLike,
    dx: int,
    dy: int,
    size: int = 3,
    border: str = "reflect_101",
    value: float = 0.0,
) -> tandem._core.Tensor:
    """A derivative. For u8 it is i16."""

def erode(
    image: tandem._types.ArrayLike,
    size: int | tuple[int, int],
    border: str = "replicate",
    value: float = 0.0,
) -> tandem._core.Tensor:
    """The least value of each window."""

def dilate(
    image: tandem._types.ArrayLike,
    size: int | tuple[int, int],
    border: str = "replicate",
    value: float = 0.0,
) -> tandem._core.Tensor:
    """The greatest value of each window."""

def canny(
    image: tandem._types.ArrayLike, low: float, high: float, l2: bool = False
) -> tandem._core.Tensor:
    """A gray u8 image with 255 on the edges."""

def threshold(
    image: tandem._types.ArrayLike, level: float, value: float = 255.0, kind: str = "binary"
) -> tandem._core.Tensor:
    """
    The kind may also be 'binary_inverse', 'truncate', 'to_zero' or 'to_zero_inverse'.
    """

def add(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> tandem._core.Tensor:
    """a + b, which for u8 saturates."""

def subtract(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> tandem._core.Tensor:
    """a - b, which for u8 saturates."""

def absdiff(a: tandem._types.ArrayLike, b: tandem._types.ArrayLike) -> tandem._core.Tensor:
    """|a - b|"""

def lookup(image: tandem._types.ArrayLike, table: tandem._types.ArrayLike) -> tandem._core.Tensor:
    """Replaces each u8 value from a table of [256] or [channels, 256]."""

def histogram(
    image: tandem._types.ArrayLike, bins: int = 256, low: float = 0.0, high: float = 256.0
) -> tandem._core.Tensor:
    """Each channel's counts for equal parts of [low, high)."""

def equalize(image: tandem._types.ArrayLike) -> tandem._core.Tensor:
    """Spreads each channel of a u8 image evenly over its range."""

def integral(image: tandem._types.ArrayLike) -> tandem._core.Tensor:
    """The sums above and to the left of each corner."""
