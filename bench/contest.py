"""Timing Tandem's programs in turns with a peer."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

Measure = Callable[[], float]
HEADER = "| Work | Tandem | Peer | Speed |\n|---|---|---|---|"


def row(work: str, unit: str, peer_name: str, pairs: list[tuple[float, float]]) -> str:
    """Each side's median over the rounds, and the median of their ratios."""
    ours, peer = (statistics.median(side) for side in zip(*pairs, strict=True))
    speed = statistics.median(a / b if unit.endswith("/s") else b / a for a, b in pairs)
    return f"| {work} | {ours:.3g} {unit} | {peer_name} {peer:.3g} | {speed:.2f}x |"


@dataclass
class Contest:
    work: str
    unit: str
    ours: Measure
    peer_name: str
    peer: Measure

    def row(self, rounds: int) -> str:
        pairs = [(self.ours(), self.peer()) for _ in range(rounds)]
        return row(self.work, self.unit, self.peer_name, pairs)


def median_seconds(
    call: Callable[[], object], runs: int = 0, warm_up: float = 0.2, seconds: float = 1.0
) -> float:
    """Warms up for some seconds, and measures for some runs or seconds, as `tandem bench` does."""
    times: list[float] = []
    for least, budget in ((3, warm_up), (runs, 0.0) if runs else (3, seconds)):
        times.clear()
        while len(times) < least or sum(times) < budget:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def openvino_call(model: Path, values: Any, threads: int, floats: str = "f32") -> Callable[[], Any]:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It sends no reports.
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape(list(values.shape))
    settings = {
        "INFERENCE_PRECISION_HINT": floats,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
    }
    allowed = os.sched_getaffinity(0)
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    os.sched_setaffinity(0, allowed)
    return partial(request.infer, values, share_inputs=True, share_outputs=True)


@dataclass
class Programs:
    folder: Path
    device: str
    threads: int

    def environment(self) -> dict[str, str]:
        return os.environ | {"TANDEM_DEVICE": self.device, "TANDEM_THREADS": str(self.threads)}

    def output(self, program: str, *words: object, **variables: str) -> str:
        command = [str(word) for word in (self.folder / program, *words)]
        return subprocess.check_output(command, env=self.environment() | variables, text=True)

    def kernel_rates(self, pattern: str, counter: str, scale: float) -> dict[str, float]:
        """By the name and arguments of each of kernel_benchmarks' cases that match."""
        flags = (f"--benchmark_filter=^({pattern})/", "--benchmark_format=json")
        results: list[Any] = json.loads(self.output("kernel_benchmarks", *flags))["benchmarks"]
        for result in results:
            if result.get("error_occurred"):
                raise SystemExit(f"{result['name']}: {result['error_message']}")
        return {r["name"].split("/iter")[0]: r[counter] / scale for r in results}

    def kernel_rate(self, name: str, counter: str, scale: float) -> float:
        (rate,) = self.kernel_rates(name, counter, scale).values()
        return rate

    def model_ms(self, model: Path, *flags: object, **variables: str) -> float:
        report = self.output("tandem", "bench", model, "--json", *flags, **variables)
        return float(json.loads(report)["median_ms"])

    def session(self, model: Path) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def check_against_onnx_runtime(self, model: Path, inputs: Path) -> None:
        folder = inputs.with_suffix("")
        self.output("tandem", "run", model, "-i", inputs, "-o", folder)
        (expected,) = self.session(model).run(None, {"images": np.load(inputs)})
        error = np.abs(np.load(folder / "output_0.npy") - expected).max()
        if not error <= 1e-4 * np.abs(expected).max():
            raise SystemExit(f"{model.name}: Tandem and ONNX Runtime differ by {error}")
