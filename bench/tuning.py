#!/usr/bin/env python3
"""Measures start-up and tuning on an OpenCL device, for the ONNX files that compare.py exports.

"Cold" means an empty cache folder, with NVIDIA's and PoCL's own caches off too. Each mode is tuned
twice, the first time cold, and the results are timed in turns with the untuned plan.
"""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
Report = dict[str, Any]


@dataclass
class Runner:
    programs: Path
    device: str
    model: Path
    scratch: Path

    def output(self, program: str, *words: object, cold: bool = False) -> str:
        cache = tempfile.mkdtemp(dir=self.scratch) if cold else str(self.scratch / "warm")
        settings = {"TANDEM_CACHE_DIR": cache, "TANDEM_DEVICE": self.device}
        settings |= {"CUDA_CACHE_DISABLE": "1", "POCL_KERNEL_CACHE": "0"} if cold else {}
        command = [str(word) for word in (self.programs / program, *words)]
        return subprocess.check_output(command, env=os.environ | settings, text=True)

    def tandem(self, command: str, batch: int, *flags: object, cold: bool = False) -> Report:
        words = (command, self.model, "--json", "--shape", f"{batch}x3x224x224", *flags)
        report: Report = json.loads(self.output("tandem", *words, cold=cold))
        return report


def report_starts(run: Runner, batch: int) -> None:
    def start(size: int, *, cold: bool = False) -> str:
        result = run.tandem("bench", size, "--runs", 1, cold=cold)
        seconds = (result["load_ms"] + result["compile_ms"]) / 1e3
        return f"{seconds:.2f} s, {result['programs_built']} built"

    def variants(size: int) -> list[list[str]]:
        """Each step's kernels, without a GEMM's split, which is only an argument."""
        kernels = (step["kernel"] for step in run.tandem("info", size)["steps"])
        return [[part.split(" split")[0] for part in kernel.split(" > ")] for kernel in kernels]

    cold = start(batch, cold=True)
    before = variants(batch)  # This also fills the caches.
    start(batch)
    print(f"  load and compile: cold {cold}; warm {start(batch)}")
    larger = start(batch + 1)
    changed = sum(a != b for a, b in zip(before, variants(batch + 1), strict=True))
    print(f"  batch {batch + 1}: {larger}; {changed} steps have another variant")


def report_tuning(run: Runner, batch: int, modes: list[str]) -> None:
    names, files = ["untuned"], []
    for mode in modes:
        for cold in (True, False):
            files.append(run.scratch / f"{mode}-{cold}.json")
            report = run.tandem(
                "tune", batch, "--mode", mode, "--tuning-file", files[-1], cold=cold
            )
            names.append(f"{mode}, {'cold' if cold else 'again'}, in {report['seconds']:.1f} s")
    lines = run.output("tuned_plans", run.model, batch, "f32", *files).splitlines()
    for name, line in zip(names, lines, strict=True):
        milliseconds, gain = map(float, line.split())
        print(f"  {name}: {milliseconds:.3f} ms, {gain:.3f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--device", default="opencl")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--modes", nargs="*", default=["rapid", "normal", "exhaustive"])
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    arguments = parser.parse_args()
    for model in arguments.models:
        for batch in arguments.batches:
            print(f"{model.stem}, batch {batch}", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                run = Runner(arguments.bin, arguments.device, model, Path(scratch))
                report_starts(run, batch)
                report_tuning(run, batch, arguments.modes)


if __name__ == "__main__":
    main()
