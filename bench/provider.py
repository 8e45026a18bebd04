#!/usr/bin/env python3
"""Times ONNX Runtime with Tandem's provider in turns with `plan.run`, from host to host.

No node may fall to ONNX Runtime, and each result is checked against its own provider's.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import networks
import numpy as np
import onnxruntime
import tandem
import tandem.ort
from compare import NAMES
from smollm import built

ROOT = Path(__file__).parents[1]
Feeds = dict[str, Any]


def decoder_step(model: Path, past: int) -> Feeds:
    random = np.random.default_rng(0)
    feeds: Feeds = {"input_ids": np.array([[504]]), "attention_mask": np.ones((1, past + 1), int)}
    for port in tandem.Model.load(model).inputs:
        if port.name.startswith("past"):
            feeds[port.name] = random.normal(size=(1, 3, past, 64)).astype(np.float32)
    return feeds


def cases(folder: Path) -> Iterator[tuple[str, Path, list[Feeds], float]]:
    """Each has inputs to take in turn, and the share of the largest output that it may be off."""
    digits = {"images": np.load(ROOT / "tests/data/digits_images.npy")[:1]}
    yield "digits", ROOT / "examples/data/digits.onnx", [digits], 1e-4
    for name in NAMES:
        feeds = {"images": networks.example(name, 1).numpy()}
        yield name, networks.export(name, folder / "models"), [feeds], 1e-4
    # Its activations are rounded to 8 bits, so two runtimes drift apart.
    decoder = built(folder / "language", "int4")
    steps = [decoder_step(decoder, past) for past in range(128, 148)]
    yield "SmolLM2-135M in 4 bits, a token", decoder, steps, 0.1


def compare(model: Path, inputs: list[Feeds], bound: float, device: str, seconds: float) -> str:
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    providers = [(tandem.ort.register(), {"device": device})]
    session = onnxruntime.InferenceSession(model, settings, providers, enable_fallback=0)
    plan = tandem.Model.load(model).compile(device)
    sides: tuple[Callable[[Feeds], Any], ...] = (
        lambda feeds: session.run(None, feeds),
        plan.run if device == "cpu" else lambda feeds: [out.numpy() for out in plan.run(feeds)],
    )
    expected = onnxruntime.InferenceSession(model).run(None, inputs[0])[0]
    for side in sides:
        if (
            not np.abs(np.asarray(side(inputs[0])[0]) - expected).max()
            <= bound * np.abs(expected).max()
        ):
            raise SystemExit(f"{model}: Tandem and ONNX Runtime differ")

    times: tuple[list[float], list[float]] = [], []
    end = time.perf_counter() + seconds
    while len(times[0]) < 20 or time.perf_counter() < end:
        for side, own in zip(sides, times, strict=True):
            start = time.perf_counter()
            side(inputs[len(own) % len(inputs)])
            own.append(1e6 * (time.perf_counter() - start))
    through, direct = map(statistics.median, times)
    added = statistics.median(a - b for a, b in zip(*times, strict=True))
    return f"{direct:,.0f} us | {through:,.0f} us | {added:+,.0f} us, {added / direct:+.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=6, help="for each model")
    parser.add_argument("--folder", type=Path, default=ROOT / "build")
    arguments = parser.parse_args()
    print("| Model | `plan.run` | Through the provider | It adds |\n|---|---|---|---|")
    for name, model, inputs, bound in cases(arguments.folder):
        cells = compare(model, inputs, bound, arguments.device, arguments.seconds)
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
