"""The image operators against OpenCV and Pillow, and the backends against each other."""

import importlib.util
import os
import pickle

import cv2
import files
import numpy as np
import pytest
import tandem
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from tandem import image

ON_OPENCL = "opencl" in os.environ.get("TANDEM_TEST_DEVICES", "opencl")
CAT = np.asarray(Image.open(files.ROOT / "examples/data/cat.jpg"))
PHOTOGRAPHS = [CAT]
if importlib.util.find_spec("sklearn"):
    from sklearn.datasets import load_sample_images

    PHOTOGRAPHS += load_sample_images().images

BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "replicate": cv2.BORDER_REPLICATE,
    "reflect_101": cv2.BORDER_REFLECT_101,
}
SIZES = [(1, 1), (1, 37), (37, 1), (2, 3), (31, 45)]

cv2.ipp.setUseIPP(False)  # Its results are not OpenCV's own, and change with the processor.


def pictures(channels=(1, 3, 4), dtypes=("u1", "f4")):
    """Each photograph and some small parts of one, in every form."""
    for rgb in [*PHOTOGRAPHS, *(CAT[100 : 100 + h, 150 : 150 + w] for h, w in SIZES)]:
        forms = {1: rgb[..., 1], 3: rgb, 4: np.dstack([rgb, rgb[::-1, :, 0]])}
        for count in channels:
            for dtype in dtypes:
                yield np.ascontiguousarray(
                    forms[count].astype(dtype) if dtype == "u1" else forms[count] / np.float32(255)
                )


@pytest.fixture
def agree(request):
    """Compares a function with a peer's, on the CPU, and then OpenCL's result with the CPU's."""
    device = request.getfixturevalue("opencl") if ON_OPENCL else None

    def compare(ours, theirs, levels=1, inputs=None, share=0.0):
        for picture in pictures() if inputs is None else inputs:
            actual, expected = ours(tandem.asarray(picture)).numpy(), theirs(picture)
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            limit = levels * (
                1 if actual.dtype.kind in "iu" else 1e-4 * max(1, np.abs(expected).max())
            )
            errors = np.abs(actual.astype(np.float64) - expected)
            assert np.mean(~(errors <= limit)) <= share, (
                picture.shape,
                picture.dtype,
                errors.max(),
            )
            if device:
                result = ours(tandem.asarray(picture, device=device)).numpy()
                assert_allclose(result, actual, rtol=1e-13 if actual.dtype == np.float64 else 0)

    return compare


COLORS = {"gray": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}


@pytest.mark.parametrize(("source", "target"), [(a, b) for a in COLORS for b in COLORS if a != b])
def test_colors(agree, source, target):
    code = getattr(cv2, f"COLOR_{source}2{target}".upper())
    agree(
        lambda x: image.convert_color(x, source, target),
        lambda x: cv2.cvtColor(x, code),
        inputs=pictures([COLORS[source]]),
    )


def yuv_frames(name):
    for rgb in [*PHOTOGRAPHS, CAT[:2, :2], CAT[:6, :530]]:
        even = np.ascontiguousarray(rgb[: rgb.shape[0] // 2 * 2, : rgb.shape[1] // 2 * 2])
        if name == "yuyv":
            yield cv2.cvtColor(even, cv2.COLOR_RGB2YUV_YUYV)
        else:
            planes = cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420)
            chroma = planes[len(even) :].reshape(2, -1).T[:, :: 1 if name == "nv12" else -1]
            yield np.vstack([planes[: len(even)], chroma.reshape(-1, even.shape[1])])


@pytest.mark.parametrize("target", COLORS)
@pytest.mark.parametrize("source", ["nv12", "nv21", "yuyv"])
def test_yuv(agree, source, target):
    code = getattr(cv2, f"COLOR_YUV2{target}_{source}".upper())
    agree(
        lambda x: image.convert_color(x, source, target),
        lambda x: cv2.cvtColor(x, code),
        0,
        yuv_frames(source),
    )


def test_every_yuv_color(device):
    """The sums are worked out in halves, and a lost carry would show in few colours."""
    chroma = np.tile(np.arange(1 << 16, dtype="<u2").view("u1").reshape(64, 2048), (64, 1))
    luma = np.arange(256, dtype="u1").reshape(64, 1, 2, 1, 2)
    frame = np.vstack([np.broadcast_to(luma, (64, 64, 2, 1024, 2)).reshape(-1, 2048), chroma])
    ours = image.convert_color(tandem.asarray(frame, device=device), "nv12", "rgb")
    assert np.array_equal(ours.numpy(), cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12))


TARGETS = [(1, 1), (1, 50), (150, 225), (100, 150), (97, 640), (224, 224), (601, 903)]


@pytest.mark.parametrize("size", TARGETS)
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic", "area"])
def test_resize(agree, mode, size):
    flag = getattr(cv2, f"INTER_{mode.upper()}")
    agree(
        lambda x: image.resize(x, size, mode),
        lambda x: cv2.resize(x, size[::-1], interpolation=flag),
        mode != "nearest",
    )


@pytest.mark.parametrize("size", TARGETS)
@pytest.mark.parametrize(("mode", "filter"), [("linear", Image.BILINEAR), ("cubic", Image.BICUBIC)])
def test_antialiased_resize(agree, mode, filter, size):
    agree(
        lambda x: image.resize(x, size, mode, antialias=True),
        lambda x: np.asarray(Image.fromarray(x).resize(size[::-1], filter)),
        inputs=[*pictures([1, 3], ["u1"]), *pictures([1], ["f4"])],
    )


@pytest.mark.parametrize("size", [(64, 64), (33, 200)])
def test_letterbox(agree, size):
    def padded(x):
        scale = min(size[0] / x.shape[0], size[1] / x.shape[1])
        height, width = (max(int(side * scale + 0.5), 1) for side in x.shape[:2])
        top, left = (size[0] - height) // 2, (size[1] - width) // 2
        assert image.letterbox_box(x.shape[:2], size) == (top, left, height, width)
        result = np.full(size + x.shape[2:], 114, x.dtype)
        result[top : top + height, left : left + width] = cv2.resize(x, (width, height))
        return result

    agree(lambda x: image.letterbox(x, size, 114), padded)


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("mode", ["linear", "nearest"])
def test_warps(agree, mode, border):
    turn = cv2.getRotationMatrix2D((200, 140), 17, 1.2)
    tilt = np.vstack([turn, [4e-4, -3e-4, 1]])
    theirs = {
        "flags": getattr(cv2, f"INTER_{mode.upper()}"),
        "borderMode": BORDERS[border],
        "borderValue": (1,) * 4,
    }
    # A place within rounding of the middle between two pixels may go to either.
    ties = 0 if mode == "linear" else 2e-4
    size = (333, 479)
    agree(
        lambda x: image.warp_affine(x, turn, size, mode, border, 1),
        lambda x: cv2.warpAffine(x, turn, size[::-1], **theirs),
        share=ties,
    )
    agree(
        lambda x: image.warp_perspective(x, tilt, size, mode, border, 1),
        lambda x: cv2.warpPerspective(x, tilt, size[::-1], **theirs),
        share=ties,
    )


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize(
    ("size", "sigma"), [(1, 0), (3, 0), (5, 0), (7, 0), (9, 0), (11, 0), (5, 1.5), (0, 2), (63, 9)]
)
def test_gaussian_blur(agree, size, sigma, border):
    def peer(x):
        return beyond_edges(x, border, lambda y: cv2.GaussianBlur(y, (size, size), sigma))

    agree(lambda x: image.gaussian_blur(x, size, sigma, border), peer)


def beyond_edges(x, border, function, reach=70, value=0):
    """A filter's result on a padded image, since some of OpenCV's take no border, or no value."""
    padded = cv2.copyMakeBorder(x, *[reach] * 4, BORDERS[border], value=(value,) * 4)
    return function(padded)[reach:-reach, reach:-reach]


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("size", [(1, 1), (3, 3), (5, 1), (1, 7), (15, 15), (127, 101), (131, 3)])
def test_box_blur_and_morphology(agree, size, border):
    def peer(function):
        return lambda x: beyond_edges(x, border, function, value=1)

    ones = np.ones(size, np.uint8)
    agree(lambda x: image.box_blur(x, size, border, 1), peer(lambda x: cv2.blur(x, size[::-1])))
    agree(lambda x: image.erode(x, size, border, 1), peer(lambda x: cv2.erode(x, ones)), 0)
    agree(lambda x: image.dilate(x, size, border, 1), peer(lambda x: cv2.dilate(x, ones)), 0)


@pytest.mark.parametrize("size", [3, 5])
def test_the_default_borders_are_opencvs(agree, size):
    ones = np.ones((size, size), np.uint8)
    noise = np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8)
    agree(
        lambda x: image.median_blur(x, size),
        lambda x: cv2.medianBlur(x, size),
        0,
        [*pictures(), noise],
    )
    agree(lambda x: image.erode(x, size), lambda x: cv2.erode(x, ones), 0)
    agree(lambda x: image.dilate(x, size), lambda x: cv2.dilate(x, ones), 0)
    agree(lambda x: image.box_blur(x, size), lambda x: cv2.blur(x, (size, size)))
    agree(lambda x: image.gaussian_blur(x, size, 2), lambda x: cv2.GaussianBlur(x, (size, size), 2))


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("size", [(1, 1), (3, 3), (3, 7), (9, 9)])
def test_filter2d(agree, size, border):
    kernel = np.random.default_rng(1).integers(-2, 4, size) / np.prod(size)
    agree(
        lambda x: image.filter2d(x, kernel, border),
        lambda x: cv2.filter2D(x, -1, kernel, borderType=BORDERS[border]),
    )


@pytest.mark.parametrize(
    ("dx", "dy", "size"), [(1, 0, 1), (1, 0, 3), (0, 1, 3), (2, 1, 5), (1, 0, 7)]
)
def test_sobel(agree, dx, dy, size):
    def peer(x):
        return cv2.Sobel(x, cv2.CV_16S if x.dtype == np.uint8 else -1, dx, dy, ksize=size)

    agree(lambda x: image.sobel(x, dx, dy, size), peer, 0, pictures(dtypes=["u1"]))
    agree(lambda x: image.sobel(x, dx, dy, size), peer, 1, pictures(dtypes=["f4"]))


@pytest.mark.parametrize(
    ("low", "high", "l2"), [(50, 150, False), (200, 10, False), (40, 100, True)]
)
def test_canny(agree, low, high, l2):
    inputs = list(pictures(dtypes=["u1"]))
    inputs += [picture.astype(np.float32) for picture in inputs]
    agree(
        lambda x: image.canny(x, low, high, l2),
        lambda x: cv2.Canny(x.astype("u1"), low, high, L2gradient=l2),
        0,
        inputs,
    )


KINDS = ["binary", "binary_inverse", "truncate", "to_zero", "to_zero_inverse"]


@pytest.mark.parametrize("level", [-3, 0.5, 127.5, 255, 300])
@pytest.mark.parametrize("kind", KINDS)
def test_threshold(agree, kind, level):
    agree(
        lambda x: image.threshold(x, level, 200, kind),
        lambda x: cv2.threshold(x, level, 200, KINDS.index(kind))[1],
        0,
    )


@pytest.mark.parametrize("name", ["add", "subtract", "absdiff"])
def test_arithmetic(agree, name):
    def peer(x):  # OpenCV takes a tiny array for a scalar.
        wide = np.tile(x.reshape(1, -1), 8)
        return getattr(cv2, name)(wide, np.tile(x[::-1, ::-1].reshape(1, -1), 8))[
            0, : x.size
        ].reshape(x.shape)

    agree(lambda x: getattr(image, name)(x, x[::-1, ::-1]), peer, 0)


def by_channel(function, x, axis):
    planes = [
        function(np.ascontiguousarray(plane)) for plane in np.moveaxis(np.atleast_3d(x), 2, 0)
    ]
    return planes[0] if x.ndim == 2 else np.stack(planes, axis)


def test_tables_and_statistics(agree):
    table = np.random.default_rng(2).integers(0, 256, 256, np.uint8)
    bytes_ = list(pictures(dtypes=["u1"]))
    agree(lambda x: image.lookup(x, table), lambda x: table[x], 0, bytes_)
    agree(
        lambda x: image.lookup(x, table / np.float32(3)),
        lambda x: table[x] / np.float32(3),
        0,
        bytes_,
    )
    agree(image.equalize, lambda x: by_channel(cv2.equalizeHist, x, -1), 1, bytes_)
    agree(image.integral, cv2.integral, 0, bytes_)
    agree(image.integral, cv2.integral, 1e-9, pictures(dtypes=["f4"]))


@pytest.mark.parametrize(
    ("bins", "low", "high"), [(256, 0, 256), (10, 20, 200), (64, 0, 1), (1000, 0.125, 0.875)]
)
def test_histogram(agree, bins, low, high):
    def counts(plane):
        return cv2.calcHist([plane], [0], None, [bins], [low, high]).ravel().astype(np.int32)

    agree(lambda x: image.histogram(x, bins, low, high), lambda x: by_channel(counts, x, 0), 0)


def test_an_integral_that_i32_cannot_hold_is_i64():
    sums = image.integral(np.full((2903, 2903), 255, np.uint8))
    assert (sums.dtype, sums[-1, -1].item()) == ("i64", 2903 * 2903 * 255)


@pytest.mark.parametrize(
    "function",
    [
        image.equalize,
        image.integral,
        image.histogram,
        lambda x: image.canny(x, 50, 100),
        lambda x: image.resize(x, 40),
        lambda x: image.median_blur(x, 3),
        lambda x: image.warp_affine(x, [[1, 0.2, 3], [0, 1, 0]], 99),
    ],
)
def test_a_batch_is_its_images(function):
    batch = np.stack([CAT, CAT[::-1] // 2, CAT[:, ::-1]])
    for result, picture in zip(function(batch).numpy(), batch, strict=True):
        assert_array_equal(result.squeeze(), function(picture))


MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
IMAGENET = {"fit": "crop", "shorter_side": 72, "mean": list(MEAN), "std": list(STD)}


def imagenet_chain(rgb):
    width = rgb.shape[1] * 72 // rgb.shape[0]
    crop = cv2.resize(rgb, (width, 72))[4:68, (width - 64) // 2 :][:, :64]
    return ((crop / np.float32(255) - MEAN) / STD).transpose(2, 0, 1)[None]


ONE_LEVEL = 1.01 / 255 / STD.min()


@pytest.mark.parametrize("source", ["bgr", "bgra", "gray", "nv12", "yuyv"])
def test_preprocessing_is_opencvs_chain_with_any_pitch(device, source):
    frame = next(pictures([COLORS[source]], ["u1"]) if source in COLORS else yuv_frames(source))
    code = f"COLOR_{source}2RGB" if source in COLORS else f"COLOR_YUV2RGB_{source}"
    rgb = cv2.cvtColor(frame, getattr(cv2, code.upper()))
    dense = image.preprocess(tandem.asarray(frame, device=device), 64, source=source, **IMAGENET)
    assert_allclose(dense, imagenet_chain(rgb), atol=ONE_LEVEL)

    pitched = tandem.asarray(
        np.pad(frame.reshape(len(frame), -1), [(0, 0), (0, 13)]), device=device
    )
    assert_array_equal(
        image.preprocess(pitched, 64, source=source, picture=rgb.shape[:2], **IMAGENET), dense
    )


def step_names(plan, *inputs):
    return ["+".join(step.operators) for step in plan.prepare([x.shape for x in inputs]).steps]


def test_a_traced_chain_becomes_one_kernel(device):
    def chain(rows):
        rgb = image.convert_color(image.from_pitched(rows, CAT.shape[1], 3), "bgr", "rgb")
        crop = image.resize(rgb, (72, 108))[4:68, 22:86]
        return tandem.transpose((tandem.cast(crop, "f32") / 255 - MEAN) / STD, [2, 0, 1])[None]

    rows = np.pad(CAT[..., ::-1].reshape(len(CAT), -1), [(0, 0), (0, 5)])
    plan = pickle.loads(pickle.dumps(tandem.Model.trace(chain, rows))).compile(device)
    assert step_names(plan, rows) == ["scale"]
    assert_allclose(plan.run(rows)[0], imagenet_chain(CAT), atol=ONE_LEVEL)
    assert tandem.check(plan, rows).passed


def test_a_value_that_is_needed_elsewhere_is_not_absorbed(device):
    def both(x):
        gray = image.convert_color(x, "rgb", "gray")
        small = image.resize(gray[..., None], 20)
        return gray, small, 1 / (tandem.cast(small, "f32") + 1), image.letterbox(x, 20)[:2]

    outputs = tandem.Model.trace(both, CAT).compile(device).run(CAT)
    for planned, eager in zip(outputs, both(tandem.asarray(CAT)), strict=True):
        assert_allclose(planned, eager, rtol=1e-6)


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_a_frame_goes_in_and_a_models_results_come_out(device, precision):
    model = tandem.Model.load(files.DIGITS)
    frame = np.asarray(Image.open(files.ROOT / "examples/data/digit_two.png").convert("RGB"))
    frame = frame.repeat(9, 0).repeat(9, 1)

    def prepare(x):
        return image.preprocess(x, 8, target="gray", mode="area")

    for whole in (
        tandem.Model.trace(lambda x: model(prepare(x)), frame),
        tandem.Model.trace(prepare, frame).then(model),
    ):
        plan = pickle.loads(pickle.dumps(whole)).compile(device, precision, allow_fallback=False)
        assert step_names(plan, frame)[0] == "scale"
        assert plan.run(frame)[0].numpy().argmax() == 2
        assert tandem.check(plan, frame).passed


def test_a_chain_keeps_sizes_that_depend_on_the_data(device):
    found = files.parsed("g (uint8[h, w] x) => (int64[2, n] y) { y = NonZero(x) }")
    edges = tandem.Model.trace(lambda x: image.canny(x, 50, 150), CAT)
    plan = edges.then(tandem.Model.from_bytes(found.SerializeToString())).compile(device)
    assert_array_equal(plan.run(CAT)[0], np.nonzero(cv2.Canny(CAT, 50, 150)))


def test_image_kernels_are_tuned(opencl, tmp_path):
    device = tandem.Device(opencl, tuning_file=tmp_path / "tuning.json")
    plan = tandem.Model.trace(lambda x: image.resize(x, 30), CAT).compile(device, tuning="rapid")
    assert "scale from 1 resized 30x30" in (tmp_path / "tuning.json").read_text()
    assert tandem.check(plan, CAT).passed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: image.resize(CAT[..., :2], 5),
            "resize: an image has 1, 3 or 4 channels, on its last axis, not 2",
        ),
        (
            lambda: image.convert_color(CAT, "rgba", "gray"),
            "rgba has 4 channels, but the image has 3",
        ),
        (
            lambda: image.preprocess(CAT, 8, source="nv12"),
            "nv12 has 1 channel, but the image has 3",
        ),
        (lambda: image.convert_color(CAT[:3, :3, 0], "nv12", "rgb"), "even width, not 3"),
        (lambda: image.convert_color(CAT, "rgb", "hsv"), 'one of gray, rgb, .* not "hsv"'),
        (lambda: image.threshold(CAT[:0], 1), "threshold: an image of 0 x 451 is empty"),
        (lambda: image.add(CAT[:, :0], 1), "add: an image of 300 x 0 is empty"),
        (lambda: image.resize(CAT, (0, 5)), "0 x 5 is empty"),
        (lambda: image.resize(CAT, 1 << 20), "too large"),
        (
            lambda: image.gaussian_blur(CAT, 4),
            "gaussian_blur: a filter's size must be odd, and 4 is even",
        ),
        (lambda: image.erode(CAT, (3, 2)), "2 is even"),
        (lambda: image.filter2d(CAT, np.ones((2, 3))), "2 is even"),
        (lambda: image.median_blur(CAT, 7), "3 or 5, not 7"),
        (lambda: image.box_blur(CAT, 3, "constant", 300), "300 does not fit"),
        (
            lambda: image.warp_affine(CAT, [[0.1, 0.2, 0], [0.3, 0.6, 0]], 5),
            "warp_affine: the matrix .* cannot be inverted",
        ),
        (lambda: image.warp_perspective(CAT, np.full((3, 3), np.nan), 5), "cannot be inverted"),
        (lambda: image.warp_affine(CAT, np.eye(3), 5), r"must be \[2, 3\], not \[3, 3\]"),
        (lambda: image.sobel(CAT.astype("f8"), 1, 0), "u8 or f32, not f64"),
        (lambda: image.canny(CAT.ravel(), 1, 2), "HW, HWC or NHWC"),
        (lambda: image.preprocess(CAT[..., 0], 8, picture=(300, 151)), "room for 300 x 150"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
