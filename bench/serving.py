#!/usr/bin/env python3
"""Times ResNet-50 on a GPU as a server runs it: in int8, as a stream from the host, and cold.

The peer of the first two is Tandem's own f16 plan, on a batch that is already on the device.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import networks
import numpy as np
import tandem
from contest import HEADER, median_seconds, row

ROOT = Path(__file__).parents[1]
BATCHES = 20
COLD_START = """
import sys, time, numpy, tandem
images = numpy.zeros((1, 3, 224, 224), numpy.float32)
start = time.perf_counter()
tandem.Model.load(sys.argv[1]).compile(tandem.Device(sys.argv[2])).run(images)[0].numpy()
print(time.perf_counter() - start)
"""


def cold_seconds(model: Path, device: str) -> float:
    """To the first result, with Tandem's cache and the driver's empty."""
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"TANDEM_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        command = [sys.executable, "-c", COLD_START, str(model), device]
        return float(subprocess.check_output(command, env=settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="opencl:nvidia")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--models", type=Path, default=ROOT / "build/models")
    arguments = parser.parse_args()
    device = tandem.Device(arguments.device)
    path = networks.export("resnet50", arguments.models, dynamo=False)
    f16 = tandem.Model.load(path).compile(device, precision="f16", allow_fallback=False)
    int8 = tandem.Model.load(networks.quantized(path)).compile(device, allow_fallback=False)
    images = networks.example("resnet50", 32).numpy()
    resident = tandem.asarray(images, device=device)
    for plan in (f16, int8):
        if not tandem.check(plan, resident).passed:
            raise SystemExit("a plan fails its check")
        plan.warm_up(resident)

    def on_device(plan: tandem.Plan) -> float:
        def run_and_wait() -> None:
            plan.run(resident)
            device.finish()

        return 1e3 * median_seconds(run_and_wait, 50)

    batches = [images, images[::-1].copy()]
    expected = [f16.run(batch)[0].numpy() for batch in batches]

    def stream() -> None:
        """Each batch starts before the result of the one before is read."""
        started = f16.run(batches[0])[0]
        for i in range(BATCHES):
            last, started = (
                started,
                f16.run(batches[(i + 1) % 2])[0] if i + 1 < BATCHES else started,
            )
            if not np.array_equal(last.numpy(), expected[i % 2]):
                raise SystemExit("a streamed batch has the wrong result")

    rounds = range(arguments.rounds)
    print(HEADER)
    print(row("int8", "ms", "f16", [(on_device(int8), on_device(f16)) for _ in rounds]))
    pairs = [(1e3 * median_seconds(stream, 5) / BATCHES, on_device(f16)) for _ in rounds]
    print(row("a stream from the host, f16", "ms", "on the device", pairs))
    cold = statistics.median(cold_seconds(path, arguments.device) for _ in range(3))
    print(f"| cold start, batch 1, f32 | {cold:.2g} s | | |")


if __name__ == "__main__":
    main()
