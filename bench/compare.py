#!/usr/bin/env python3
"""Exports the benchmark networks and times the CPU backend in turns with its peers.

Those are ONNX Runtime, OpenVINO, OpenBLAS, oneDNN and the processor's FMA peak. Each figure is a
median over the rounds.
"""

import argparse
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import networks
import numpy as np
from contest import HEADER, Programs, median_seconds, openvino_call, row

ROOT = Path(__file__).parents[1]
NAMES = ("resnet18", *networks.NAMES, "vit_b_16", "minilm")
Call = Callable[[], object]


def onnx_runtime_call(programs: Programs, model: Path, inputs: Path) -> Call:
    return partial(programs.session(model).run, None, {"images": np.load(inputs)})


def openvino_f32_call(programs: Programs, model: Path, inputs: Path) -> Call:
    return openvino_call(model, np.load(inputs), programs.threads)


@dataclass
class Bench:
    programs: Programs
    models: dict[str, Path]
    batches: list[int]
    rounds: int
    scratch: Path

    def inputs(self, name: str, batch: int) -> Path:
        path = self.scratch / f"{name}_{batch}.npy"
        np.save(path, networks.example(name, batch).numpy())
        return path

    def race(
        self, model: Path, inputs: Path, peers: dict[str, Call]
    ) -> tuple[str, list[tuple[float, float]]]:
        """The fastest peer, and each round's milliseconds for Tandem and for it."""
        ours: list[float] = []
        theirs: dict[str, list[float]] = {name: [] for name in peers}
        for _ in range(self.rounds):
            ours.append(self.programs.model_ms(model, "-i", inputs))
            for name, call in peers.items():
                theirs[name].append(1e3 * median_seconds(call))
        fastest = min(peers, key=lambda name: statistics.median(theirs[name]))
        return fastest, list(zip(ours, theirs[fastest], strict=True))

    def networks(self) -> Iterator[str]:
        makers = {"ONNX Runtime": onnx_runtime_call}
        makers |= {"OpenVINO": openvino_f32_call} if importlib.util.find_spec("openvino") else {}
        for batch in self.batches:
            speeds = []
            for name, model in self.models.items():
                inputs = self.inputs(name, batch)
                self.programs.check_against_onnx_runtime(model, inputs)
                peers = {peer: make(self.programs, model, inputs) for peer, make in makers.items()}
                fastest, pairs = self.race(model, inputs, peers)
                speeds.append(statistics.median(theirs / ours for ours, theirs in pairs))
                yield row(f"{name}, batch {batch}", "ms", fastest, pairs)
            yield f"| geometric mean | | | {statistics.geometric_mean(speeds):.2f}x |"

    def int8(self) -> Iterator[str]:
        for name in sorted({"resnet50", "minilm"} & set(self.models), reverse=True):
            model, inputs = networks.quantized(self.models[name]), self.inputs(name, 1)
            self.programs.output("tandem", "check", model, "-i", inputs, "--device", "cpu")
            peers = {"ONNX Runtime": onnx_runtime_call(self.programs, model, inputs)}
            yield row(f"{name}, int8", "ms", *self.race(model, inputs, peers))
            ms, f32 = self.programs.model_ms, self.models[name]
            pairs = [(ms(model, "-i", inputs), ms(f32, "-i", inputs)) for _ in range(self.rounds)]
            yield row(f"{name}, int8", "ms", "our f32", pairs)

    def kernels(self) -> Iterator[str]:
        yield from self.programs.output("peak_matmul").splitlines()
        calls = self.programs.kernel_rate("small_add", "calls", 1e6)
        yield f"| an eager add of 16 floats | {1 / calls:.2g} us | | |"

    def shapes(self) -> Iterator[str]:
        threads = dict.fromkeys(
            ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(self.programs.threads)
        )
        yield from self.programs.output("blas_matmul", **threads).splitlines()

    def start(self) -> Iterator[str]:
        """Tandem's whole process, against only what loading and one run add to the peer's."""
        for name, model in self.models.items():
            inputs = self.inputs(name, 1)
            peer = [sys.executable, Path(__file__).with_name("first_result.py"), model, inputs]
            ours = ["time", "-f", "%M", self.programs.folder / "tandem", "run", model, "-i", inputs]
            times, sizes = [], []
            for _ in range(self.rounds):
                words = subprocess.check_output(
                    [*map(str, peer), str(self.programs.threads)]
                ).split()
                start = time.perf_counter()
                done = subprocess.run(
                    list(map(str, ours)),
                    env=self.programs.environment(),
                    capture_output=True,
                    check=True,
                )
                times.append((1e3 * (time.perf_counter() - start), float(words[0])))
                sizes.append((int(done.stderr) * 1024 / 1e6, float(words[1])))
            yield row(f"{name}, to the first result", "ms", "ONNX Runtime", times)
            yield row(f"{name}, peak memory", "MB", "ONNX Runtime", sizes)


def main() -> None:
    parts = ("networks", "int8", "kernels", "shapes", "start")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--networks", nargs="*", default=NAMES)
    parser.add_argument("--batches", nargs="+", type=int, default=[1])
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models")
    arguments = parser.parse_args()
    programs = Programs(arguments.bin, "cpu", arguments.threads)
    models = {name: networks.export(name, arguments.models) for name in arguments.networks}

    print(HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(programs, models, arguments.batches, arguments.rounds, Path(scratch))
        for part in arguments.parts:
            for line in getattr(bench, part)():
                print(line, flush=True)


if __name__ == "__main__":
    main()
