#!/usr/bin/env python3
"""Shows how a loop's time grows with its passes, and memory with the lengths that a plan sees."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tandem
import varying

HEADER = '<ir_version: 10, opset_import: ["" : 21]>'
X = np.linspace(0, 1, 16, dtype=np.float32)


def model_of(graph: str) -> bytes:
    return bytes(onnx.parser.parse_model(f"{HEADER} {graph}").SerializeToString())


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


LOOP = """g (float[16] x, int64 n) => (float[16] y, float[] z) <bool yes = {1}> {
    y, z = Loop("", yes, x) <body = b (int64 i, bool c, float[16] v) => (bool d, float[16] w,
    float[16] r) { f = Cast <to = 1> (i) s = Sin(f) t = Mul(v, s) u = Add(t, x) w = Tanh(u)
    a = Abs(w) r = Sqrt(a) d = Less(i, n) }> }"""


def loop_row(passes: int, device: tandem.Device, rounds: int) -> str:
    model = model_of(LOOP)
    plan = tandem.Model.from_bytes(model).compile(device)
    session = onnxruntime.InferenceSession(model)

    def cost(run: Callable[[Any], Any], count: int) -> float:
        feeds = {"x": X, "n": np.array(count - 1)}
        np.testing.assert_allclose(
            np.asarray(run(feeds)[0]), session.run(None, feeds)[0], atol=1e-5
        )
        return 1e3 * statistics.median(seconds(partial(run, feeds)) for _ in range(rounds))

    def ours(feeds: Any) -> list[Any]:
        return [tensor.numpy() for tensor in plan.run(feeds)]

    less, more = cost(ours, passes), cost(ours, 10 * passes)
    peer = cost(partial(session.run, None), 10 * passes)
    cells = f"{less:.3g} | {more:.3g} | {more / less:.1f}x | {peer:.3g}"
    return f"| A loop of {passes:,} passes, with a condition and a scan output | {cells} |"


def resident_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1e3


def memory_line(device: tandem.Device) -> str:
    plan = varying.recurrent("LSTM", 2, 1000).loaded().compile(device)
    sizes = []
    for steps in (3000, *np.random.default_rng(0).permutation(2999) + 1):
        plan.run(varying.normal(steps, 1, 64))[0].numpy()
        sizes.append(resident_megabytes())
    listed = ", ".join(f"{sizes[count - 1]:.0f}" for count in (1, 1000, 2000, 3000))
    return f"With an LSTM, after 1, 1,000, 2,000 and 3,000 lengths: {listed} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    device = tandem.Device(arguments.device)
    print(memory_line(device), end="\n\n")
    print("| Work | ms | Ten times that | Growth | ONNX Runtime |\n|---|---|---|---|---|")
    print(loop_row(2400, device, arguments.rounds))


if __name__ == "__main__":
    main()
