#!/usr/bin/env python3
"""Exports the benchmark networks and times Tandem in turns with its peers.

On the CPU the peers are ONNX Runtime and the processor's FMA peak. On an NVIDIA GPU they are cuDNN,
cuBLAS and a copy, through PyTorch with TF32 off. Each figure is a median over the rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import networks
import numpy as np
import onnxruntime
import torch

ROOT = Path(__file__).parents[1]
Measure = Callable[[], float]


@dataclass
class Contest:
    work: str
    unit: str
    ours: Measure
    peer_name: str
    peer: Measure

    def row(self, rounds: int) -> str:
        pairs = [(self.ours(), self.peer()) for _ in range(rounds)]
        ours, peer = (statistics.median(side) for side in zip(*pairs, strict=True))
        speed = statistics.median(b / a if self.unit == "ms" else a / b for a, b in pairs)
        figures = f"{ours:.4g} {self.unit} | {self.peer_name} {peer:.4g} | {speed:.2f}x"
        return f"| {self.work} | {figures} |"


def median_seconds(call: Callable[[], object]) -> float:
    """Warms up for 0.2 s and measures for 1 s, as `tandem bench` does."""
    times: list[float] = []
    for budget in (0.2, 1.0):
        times.clear()
        while len(times) < 3 or sum(times) < budget:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def cuda_seconds(call: Callable[[], object]) -> float:
    def call_and_wait() -> None:
        call()
        torch.cuda.synchronize()

    return median_seconds(call_and_wait)


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments = arguments
        self.scratch = scratch
        chosen = {"TANDEM_DEVICE": arguments.device, "TANDEM_THREADS": str(arguments.threads)}
        self.environment = os.environ | chosen

    def output_of(self, program: str, *words: object) -> str:
        command = [str(word) for word in (self.arguments.bin / program, *words)]
        return subprocess.check_output(command, env=self.environment, text=True)

    def kernel_rate(self, name: str, counter: str, scale: float) -> float:
        flags = (f"--benchmark_filter=^{name}/", "--benchmark_format=json")
        (result,) = json.loads(self.output_of("kernel_benchmarks", *flags))["benchmarks"]
        if result.get("error_occurred"):
            raise SystemExit(f"{name}: {result['error_message']}")
        return float(result[counter]) / scale

    def model_ms(self, model: Path) -> float:
        report = self.output_of("tandem", "bench", model, "-i", self.scratch / "x.npy", "--json")
        return float(json.loads(report)["median_ms"])

    def peak_megabytes(self, model: Path) -> float:
        """Through GNU time, since a child of this process would start with its peak."""
        command = ["time", "-f", "%M", str(self.arguments.bin / "tandem"), "bench", str(model)]
        done = subprocess.run(command, env=self.environment, capture_output=True, check=True)
        return int(done.stderr) * 1024 / 1e6

    def session(self, model: Path) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.arguments.threads
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def onnx_runtime_ms(self, model: Path, images: np.ndarray) -> float:
        # A new session each time, since an idle one's threads spin during Tandem's turn.
        return 1e3 * median_seconds(partial(self.session(model).run, None, {"images": images}))

    def check_outputs(self, model: Path, images: np.ndarray) -> None:
        np.save(self.scratch / "x.npy", images)
        self.output_of("tandem", "run", model, "-i", self.scratch / "x.npy", "-o", self.scratch)
        (expected,) = self.session(model).run(None, {"images": images})
        error = np.abs(np.load(self.scratch / "output_0.npy") - expected).max()
        if not error <= 1e-4 * np.abs(expected).max():
            raise SystemExit(f"{model.name}: Tandem and ONNX Runtime differ by {error}")

    def cuda_ms(self, name: str, images: np.ndarray) -> Measure:
        """The network in PyTorch, replayed as a CUDA graph."""
        network = networks.build(name).cuda()
        if self.arguments.torch_compile:
            network = torch.compile(network, options={"freezing": True})
        x = torch.from_numpy(images).cuda()
        graph = torch.cuda.CUDAGraph()
        with torch.no_grad():
            for _ in range(3):
                network(x)
            with torch.cuda.graph(graph):
                network(x)
        # The graph reads the network's and the input's memory, so the closure holds both.
        return lambda: 1e3 * cuda_seconds(lambda: (graph.replay(), network, x))

    def model_contests(self) -> Iterator[Contest]:
        on_cpu = self.arguments.device == "cpu"
        for name in self.arguments.networks:
            model = networks.export(name, self.arguments.models)
            for batch in (1,) if on_cpu else (1, 32):
                shape = (batch, *networks.IMAGE)
                images = np.random.default_rng(0).standard_normal(shape, np.float32)
                self.check_outputs(model, images)
                work, ours = f"{name}, batch {batch}", partial(self.model_ms, model)
                if on_cpu:
                    peer: Measure = partial(self.onnx_runtime_ms, model, images)
                    yield Contest(work, "ms", ours, "ONNX Runtime", peer)
                else:
                    label = "torch.compile" if self.arguments.torch_compile else "PyTorch"
                    yield Contest(work, "ms", ours, label, self.cuda_ms(name, images))

    def cpu_kernel_contests(self) -> Iterator[Contest]:
        rate = partial(self.kernel_rate, counter="FLOP", scale=1e9)
        ours, peak = partial(rate, "matmul/1024"), partial(rate, "fma_peak")
        yield Contest("matmul 1024^3", "GFLOP/s", ours, "FMA peak", peak)

    def gpu_kernel_contests(self) -> Iterator[Contest]:
        a, b = torch.randn(2, 4096, 4096, device="cuda")
        source, target = torch.randn(2, 1 << 28, device="cuda")

        def cublas() -> float:
            return 2 * 4096**3 / cuda_seconds(lambda: a @ b) / 1e12

        def copy() -> float:
            return (2 << 30) / cuda_seconds(lambda: target.copy_(source)) / 1e12

        ours = partial(self.kernel_rate, "matmul/4096", "FLOP", 1e12)
        yield Contest("matmul 4096^3", "TFLOP/s", ours, "cuBLAS", cublas)
        for kernel in ("add_f32", "and_u8"):
            for case, words in (
                ("1024/0", "1024"),
                ("1001/0", "1001"),
                ("1001/1", "1001, one row"),
            ):
                ours = partial(self.kernel_rate, f"{kernel}/{case}", "bytes", 1e12)
                yield Contest(f"{kernel} on 1 GB, width {words}", "TB/s", ours, "copy", copy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device", default="cpu", help="cpu, or an NVIDIA GPU such as opencl:nvidia"
    )
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--networks", nargs="*", default=networks.NAMES)
    parser.add_argument("--no-kernels", action="store_true", help="time only the networks")
    parser.add_argument(
        "--memory", action="store_true", help="also give each network's peak memory"
    )
    parser.add_argument(
        "--torch-compile", action="store_true", help="a faster GPU peer, slow to start"
    )
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models")
    arguments = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True

    print("| Work | Tandem | Peer | Speed |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments, Path(scratch))
        on_cpu = arguments.device == "cpu"
        kernels = bench.cpu_kernel_contests() if on_cpu else bench.gpu_kernel_contests()
        for contests in (() if arguments.no_kernels else kernels, bench.model_contests()):
            for contest in contests:
                print(contest.row(arguments.rounds), flush=True)
        for name in arguments.networks if arguments.memory else ():
            peak = bench.peak_megabytes(networks.export(name, arguments.models))
            print(f"| {name}, peak resident memory | {peak:.0f} MB | | |")


if __name__ == "__main__":
    main()
