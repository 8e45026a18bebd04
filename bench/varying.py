#!/usr/bin/env python3
"""Times models in turns with ONNX Runtime, where every call has a length not seen before."""

import argparse
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tandem
import voices
from contest import HEADER, row
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from voices import Feeds

ROOT = Path(__file__).parents[1]
RANDOM = np.random.default_rng(0)


def distance(actual: Any, expected: Any) -> float:
    return float(np.linalg.norm(actual - expected) / (np.linalg.norm(expected) + 1e-30))


@dataclass
class Work:
    model: Path | bytes
    calls: list[Feeds]  # The first warms up, and is not timed.
    tolerance: float = 1e-3
    measure: Callable[[Any, Any], float] = distance
    samples_per_second: int = 0  # If it speaks.

    def loaded(self) -> tandem.Model:
        if isinstance(self.model, bytes):
            return tandem.Model.from_bytes(self.model)
        return tandem.Model.load(self.model)


def normal(*shape: int, scale: float = 1) -> Any:
    return RANDOM.normal(0, scale, shape).astype(np.float32)


def recurrent(kind: str, directions: int, steps: int, width: int = 64, hidden: int = 128) -> Work:
    rows = (4 if kind == "LSTM" else 3) * hidden
    shapes = {"w": (rows, width), "r": (rows, hidden), "b": (2 * rows,)}
    weights = [
        numpy_helper.from_array(normal(directions, *shape, scale=0.06), name)
        for name, shape in shapes.items()
    ]
    more: dict[str, Any] = {"linear_before_reset": 1} if kind == "GRU" else {}
    more["direction"] = "forward" if directions == 1 else "bidirectional"
    node = helper.make_node(kind, ["x", *shapes], ["y"], hidden_size=hidden, **more)
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["steps", 1, width])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph([node], kind, [x], [y], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    lengths = steps - 9 + RANDOM.permutation(19)
    return Work(model.SerializeToString(), [{"x": normal(n, 1, width)} for n in lengths])


def recurrent_name(kind: str, directions: int, steps: int) -> str:
    return f"{'Bidirectional ' * (directions - 1)}{kind}, near {steps:,} steps"


def minilm() -> Work:
    calls = []
    for length in (129, *RANDOM.permutation(range(4, 129))):
        ids = RANDOM.integers(1000, 2000, (1, length))
        calls.append({"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})
    return Work(Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")), calls)


def with_warm_up(calls: list[Feeds], name: str) -> list[Feeds]:
    """A first call of another size."""
    first = calls[0] | {name: np.ascontiguousarray(calls[0][name][..., :-11])}
    if "input_lengths" in first:
        first["input_lengths"] = first["input_lengths"] - 11
    return [first, *calls]


def piper() -> Work:
    model, calls = voices.piper()
    return Work(model, with_warm_up(calls, "input"), samples_per_second=22050)


def kokoro() -> Work:
    model, calls = voices.kokoro()
    calls = with_warm_up(calls, "input_ids")
    return Work(model, calls, voices.KOKORO_DECIBELS, voices.decibels_apart, 24000)


def detector(name: str) -> Work:
    import detectors

    model = detectors.exported(name, ROOT / "build/models")
    return Work(model, with_warm_up(detectors.pictures(), "image"), 0.05, detectors.unmatched)


def all_work() -> Iterator[tuple[str, Callable[[], Work]]]:
    for layer in product(("LSTM", "GRU"), (1, 2), (100, 1000)):
        yield recurrent_name(*layer), partial(recurrent, *layer)
    yield "MiniLM, 4 to 128 tokens", minilm
    yield "Piper", piper
    yield "Kokoro", kokoro
    for name in ("Faster R-CNN", "Mask R-CNN"):
        yield name, partial(detector, name)


def timed(run: Callable[[Feeds], list[Any]], calls: list[Feeds]) -> tuple[float, list[Any]]:
    """Milliseconds for a call, and each call's first output."""
    time.sleep(0.2)  # The other runtime's threads stop spinning.
    run(calls[0])
    start = time.perf_counter()
    outputs = [np.asarray(run(feeds)[0]) for feeds in calls[1:]]
    return 1e3 * (time.perf_counter() - start) / len(outputs), outputs


def one_round(work: Work, device: tandem.Device, threads: int) -> tuple[float, float]:
    """With a new plan and a new session, which have seen no length."""
    plan = work.loaded().compile(device)
    ours, actual = timed(lambda feeds: [plan.run(feeds)[0].numpy()], work.calls)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(work.model, options, ["CPUExecutionProvider"])
    peer, expected = timed(partial(session.run, None), work.calls)
    for a, b in zip(actual, expected, strict=True):
        if a.shape != b.shape or not work.measure(a, b) <= work.tolerance:
            raise SystemExit(f"the results {a.shape} and {b.shape} differ: {work.measure(a, b)}")
    if work.samples_per_second:
        milliseconds = 1e3 * float(np.mean([a.size for a in actual])) / work.samples_per_second
        return milliseconds / ours, milliseconds / peer
    return ours, peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="a regular expression for the rows")
    arguments = parser.parse_args()
    threads = len(os.sched_getaffinity(0))
    device = tandem.Device(arguments.device, threads=threads)
    print(HEADER)
    for name, make in all_work():
        if re.search(arguments.only, name):
            work = make()
            pairs = [one_round(work, device, threads) for _ in range(arguments.rounds)]
            unit = "s of speech/s" if work.samples_per_second else "ms"
            print(row(name, unit, "ONNX Runtime", pairs), flush=True)


if __name__ == "__main__":
    main()
