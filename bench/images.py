#!/usr/bin/env python3
"""Times each image operator beside OpenCV's, in turns and with the same threads, at 1080p and 4K.

Both sides are called from Python, and their results are compared first. On the CPU, OpenCV writes
into an array that it is given. On OpenCL, inputs and outputs stay on the device on both sides.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tandem
from tandem import image

PHOTOGRAPH = Path(__file__).parents[1] / "examples/data/cat.jpg"
SIZES = {"1080p": (1080, 1920), "4K": (2160, 3840)}
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


@dataclass
class Work:
    name: str
    inputs: list[Any]
    ours: Callable[..., tandem.Tensor]
    theirs: Callable[..., Any]  # It also takes `dst`.
    limit: float = 1


def frames(height: int, width: int) -> dict[str, Any]:
    """The photograph tiled to a size, so that it keeps its detail."""
    tile = cv2.imread(str(PHOTOGRAPH))
    bgr = np.ascontiguousarray(
        np.pad(tile, [(0, height), (0, width), (0, 0)], "reflect")[:height, :width]
    )
    planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    return {
        "bgr": bgr,
        "gray": cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY),
        "nv12": np.vstack([planes[:height], planes[height:].reshape(2, -1).T.reshape(-1, width)]),
        "yuyv": cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_YUYV),
        "f32 bgr": bgr / np.float32(255),
    }


def operators(height: int, width: int) -> Iterator[Work]:
    given = frames(height, width)

    def on(
        kinds: str, name: str, ours: Callable[..., Any], theirs: Callable[..., Any]
    ) -> Iterator[Work]:
        for kind in kinds.split(","):
            yield Work(f"{name}, {kind}", [given[kind]], ours, theirs, 1e-3 if "f32" in kind else 1)

    for source, target, code in [
        ("bgr", "gray", cv2.COLOR_BGR2GRAY),
        ("bgr", "rgb", cv2.COLOR_BGR2RGB),
        ("bgr", "rgba", cv2.COLOR_BGR2RGBA),
        ("nv12", "rgb", cv2.COLOR_YUV2RGB_NV12),
        ("yuyv", "rgb", cv2.COLOR_YUV2RGB_YUYV),
    ]:
        yield from on(
            source,
            f"convert_color to {target}",
            partial(image.convert_color, source=source, target=target),
            partial(cv2.cvtColor, code=code),
        )
    for kinds, mode, share in [
        ("bgr", "nearest", 2 / 3),
        ("bgr,gray,f32 bgr", "linear", 2 / 3),
        ("bgr", "linear", 1.5),
        ("bgr", "cubic", 2 / 3),
        ("bgr", "area", 0.4),
    ]:
        size = (round(height * share), round(width * share))
        flag = getattr(cv2, f"INTER_{mode.upper()}")
        yield from on(
            kinds,
            f"resize {mode} by {share:.2g}",
            partial(image.resize, size=size, mode=mode),
            partial(cv2.resize, dsize=size[::-1], interpolation=flag),
        )

    def letterbox(x: Any, dst: Any) -> Any:
        return cv2.copyMakeBorder(
            cv2.resize(x, (640, 360)), 140, 140, 0, 0, cv2.BORDER_CONSTANT, dst=dst
        )

    yield from on("bgr", "letterbox 640", partial(image.letterbox, size=640), letterbox)

    turn = cv2.getRotationMatrix2D((width / 2, height / 2), 10, 1.1)
    tilt = np.vstack([turn, [0.1 / width, 0.05 / height, 1]])
    whole = (height, width)
    yield from on(
        "bgr,gray",
        "warp_affine",
        partial(image.warp_affine, matrix=turn, size=whole),
        partial(cv2.warpAffine, M=turn, dsize=whole[::-1]),
    )
    yield from on(
        "bgr",
        "warp_perspective",
        partial(image.warp_perspective, matrix=tilt, size=whole),
        partial(cv2.warpPerspective, M=tilt, dsize=whole[::-1]),
    )

    for kinds, side, sigma in [("bgr,gray,f32 bgr", 5, 0), ("bgr", 11, 2)]:
        yield from on(
            kinds,
            f"gaussian_blur {side}",
            partial(image.gaussian_blur, size=side, sigma=sigma),
            partial(cv2.GaussianBlur, ksize=(side, side), sigmaX=sigma),
        )
    for side in 5, 15:
        yield from on(
            "bgr",
            f"box_blur {side}",
            partial(image.box_blur, size=side),
            partial(cv2.blur, ksize=(side, side)),
        )
    for side in 3, 5:
        yield from on(
            "bgr",
            f"median_blur {side}",
            partial(image.median_blur, size=side),
            partial(cv2.medianBlur, ksize=side),
        )
    kernel = np.random.default_rng(0).uniform(0, 0.08, (5, 5)).astype(np.float32)
    yield from on(
        "bgr",
        "filter2d 5",
        partial(image.filter2d, kernel=kernel),
        partial(cv2.filter2D, ddepth=-1, kernel=kernel),
    )
    yield from on(
        "gray",
        "sobel 3",
        partial(image.sobel, dx=1, dy=0),
        partial(cv2.Sobel, ddepth=cv2.CV_16S, dx=1, dy=0),
    )
    yield from on(
        "gray",
        "erode 3",
        partial(image.erode, size=3),
        partial(cv2.erode, kernel=np.ones((3, 3), np.uint8)),
    )
    yield from on(
        "bgr",
        "dilate 7",
        partial(image.dilate, size=7),
        partial(cv2.dilate, kernel=np.ones((7, 7), np.uint8)),
    )
    yield from on(
        "gray",
        "canny",
        partial(image.canny, low=50, high=150),
        lambda x, dst: cv2.Canny(x, 50, 150, dst),
    )

    yield from on(
        "gray",
        "threshold",
        partial(image.threshold, level=127),
        lambda x, dst: cv2.threshold(x, 127, 255, cv2.THRESH_BINARY, dst)[1],
    )
    for name in "add", "subtract", "absdiff":
        yield Work(
            f"{name}, bgr",
            [given["bgr"], given["bgr"][::-1].copy()],
            getattr(image, name),
            getattr(cv2, name),
        )
    yield Work(
        "lookup, bgr",
        [given["bgr"], np.arange(256, dtype=np.uint8)[::-1].copy()],
        image.lookup,
        cv2.LUT,
    )
    yield from on(
        "gray",
        "histogram",
        image.histogram,
        lambda x, dst: cv2.calcHist([x], [0], None, [256], [0, 256]),
    )
    yield from on("gray", "equalize", image.equalize, cv2.equalizeHist)
    yield from on("gray", "integral", image.integral, lambda x, dst: cv2.integral(x, dst))


def pipelines(height: int, width: int) -> Iterator[Work]:
    """OpenCV's chain is its quickest: it swaps BGR last, and scales each plane in one call."""
    given = frames(height, width)

    def chain(frame: Any, dst: Any, source: str, side: int) -> Any:
        bgr = cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_NV12) if source == "nv12" else frame
        if side == 224:
            small = cv2.resize(bgr, (455, 256))[16:240, 115:339]
        else:
            small = cv2.copyMakeBorder(
                cv2.resize(bgr, (640, 360)), 140, 140, 0, 0, cv2.BORDER_CONSTANT
            )
        result = np.empty((3, side, side), np.float32) if dst is None else dst
        for plane, target, mean, std in zip(cv2.split(small)[::-1], result, MEAN, STD, strict=True):
            cv2.addWeighted(plane, 1 / 255 / std, plane, 0, -mean / std, target, cv2.CV_32F)
        return result

    for source in "bgr", "nv12":
        for side, fit, shorter in (224, "crop", 256), (640, "letterbox", 0):
            ours = partial(
                image.preprocess,
                size=side,
                source=source,
                fit=fit,
                shorter_side=shorter,
                mean=MEAN,
                std=STD,
            )
            yield Work(
                f"preprocess, {source} to a {fit} of {side}",
                [given[source]],
                ours,
                partial(chain, source=source, side=side),
                1.01 / 255 / min(STD),
            )


def seconds_of(call: Callable[[], object], finish: Callable[[], object]) -> float:
    """The median call, after a pause that lets the other side's threads sleep."""
    time.sleep(0.005)
    times: list[float] = []
    while sum(times) < 0.05 or len(times) < 3:
        start = time.perf_counter()
        call()
        finish()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def contest(work: Work, device: tandem.Device, rounds: int) -> tuple[float, float]:
    """Our time, and the median of OpenCV's time over ours."""
    on_cpu = device.info.kind == "cpu"
    ours = partial(work.ours, *(tandem.asarray(x, device=device) for x in work.inputs))
    expected = work.theirs(*work.inputs, dst=None)
    wrong = np.abs(ours().numpy().astype(np.float64).ravel() - expected.ravel()) > work.limit
    if wrong.mean() > (1e-3 if "canny" in work.name else 0):
        raise SystemExit(f"{work.name}: {wrong.sum()} values differ from OpenCV's")

    def placed(x: Any) -> Any:
        return x if on_cpu else cv2.UMat(x)

    theirs = partial(work.theirs, *map(placed, work.inputs), dst=placed(expected))
    finish = (lambda: None) if on_cpu else cv2.ocl.finish
    theirs()
    times = [(seconds_of(ours, device.finish), seconds_of(theirs, finish)) for _ in range(rounds)]
    return statistics.median(own for own, _ in times), statistics.median(
        peer / own for own, peer in times
    )


def table(works: Callable[[int, int], Iterator[Work]], device: tandem.Device, options: Any) -> None:
    rows: dict[str, list[tuple[float, float]]] = {}
    for size in SIZES.values():
        for work in works(*size):
            if any(word in work.name for word in options.only):
                rows.setdefault(work.name, []).append(contest(work, device, options.rounds))
    if rows:
        print("\n| Work | 1080p | Speed | 4K | Speed |\n|---|---|---|---|---|")
        for name, results in rows.items():
            print(
                f"| {name} |", *(f"{1e3 * own:.3g} ms | {speed:.2f}x |" for own, speed in results)
            )
        speeds = [speed for results in rows.values() for _, speed in results]
        mean = statistics.geometric_mean(speeds)
        print(f"\nThe geometric mean is {mean:.2f}x, and the least {min(speeds):.2f}x.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the names to time")
    options = parser.parse_args()
    device = tandem.Device(options.device, threads=options.threads)
    cv2.setNumThreads(options.threads)
    print(f"{device.info.name}, {options.threads} threads, OpenCV {cv2.__version__}")
    if device.info.kind != "cpu":
        if not cv2.ocl.useOpenCL():
            raise SystemExit(
                "OpenCV has no OpenCL device: set OPENCV_OPENCL_RUNTIME and OPENCV_OPENCL_DEVICE"
            )
        print(f"OpenCV is on {cv2.ocl.Device.getDefault().name()}")
    table(operators, device, options)
    if device.info.kind == "cpu":
        table(pipelines, device, options)


if __name__ == "__main__":
    main()
