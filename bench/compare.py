#!/usr/bin/env python3
"""Exports the benchmark networks and times the CPU backend in turns with its peers.

Those are ONNX Runtime and the processor's FMA peak. Each figure is a median over the rounds.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import networks
import numpy as np
from contest import HEADER, Contest, Programs, median_seconds

ROOT = Path(__file__).parents[1]


def peak_megabytes(programs: Programs, model: Path) -> float:
    """Through GNU time, since a child of this process would start with its peak."""
    command = ["time", "-f", "%M", str(programs.folder / "tandem"), "bench", str(model)]
    done = subprocess.run(command, env=programs.environment(), capture_output=True, check=True)
    return int(done.stderr) * 1024 / 1e6


def onnx_runtime_ms(programs: Programs, model: Path, inputs: Path) -> float:
    # A new session each time, since an idle one's threads spin during Tandem's turn.
    run = partial(programs.session(model).run, None, {"images": np.load(inputs)})
    return 1e3 * median_seconds(run)


def model_contests(programs: Programs, models: dict[str, Path], scratch: Path) -> Iterator[Contest]:
    for name, model in models.items():
        inputs = scratch / f"{name}.npy"
        np.save(inputs, networks.example(name, 1).numpy())
        programs.check_against_onnx_runtime(model, inputs)
        ours = partial(programs.model_ms, model, "-i", inputs)
        peer = partial(onnx_runtime_ms, programs, model, inputs)
        yield Contest(f"{name}, batch 1", "ms", ours, "ONNX Runtime", peer)


def kernel_contests(programs: Programs) -> Iterator[Contest]:
    rate = partial(programs.kernel_rate, counter="FLOP", scale=1e9)
    ours, peak = partial(rate, "matmul/1024"), partial(rate, "fma_peak")
    yield Contest("matmul 1024^3", "GFLOP/s", ours, "FMA peak", peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--networks", nargs="*", default=networks.NAMES)
    parser.add_argument("--no-kernels", action="store_true", help="time only the networks")
    parser.add_argument("--memory", action="store_true", help="also give peak memory")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models")
    arguments = parser.parse_args()
    programs = Programs(arguments.bin, "cpu", arguments.threads)
    models = {name: networks.export(name, arguments.models) for name in arguments.networks}

    print(HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        kernels = () if arguments.no_kernels else kernel_contests(programs)
        for contests in (kernels, model_contests(programs, models, Path(scratch))):
            for contest in contests:
                print(contest.row(arguments.rounds), flush=True)
    for name, model in models.items() if arguments.memory else ():
        print(f"| {name}, peak resident memory | {peak_megabytes(programs, model):.0f} MB | | |")


if __name__ == "__main__":
    main()
