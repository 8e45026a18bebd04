#!/usr/bin/env python3
"""Times the OpenCL backend on an NVIDIA GPU, in turns with cuBLAS, CLBlast, a copy and PyTorch."""

import argparse
import itertools
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import networks
import numpy as np
import torch
from contest import HEADER, Contest, Programs, row
from torch_peer import cuda_seconds

ROOT = Path(__file__).parents[1]
MAIN = ("resnet50", "mobilenet_v2", "vit_b_16")
MORE = ("minilm", "efficientnet_b0", "convnext_tiny")
BATCHES = (1, 32)
RUNS = 30


class Case:
    """One network at one batch size and precision."""

    def __init__(self, name: str, batch: int, precision: str, scratch: Path) -> None:
        self.name, self.batch, self.precision = name, batch, precision
        self.work = f"{name}, batch {batch}, {precision}"
        self.inputs = scratch / f"{name}_{batch}_{precision}.npy"
        np.save(self.inputs, networks.example(name, batch).numpy())
        self.flags = ["-i", self.inputs, "--precision", precision, "--no-fallback"]

    def check(self, programs: Programs, model: Path) -> None:
        programs.output("tandem", "check", model, "--device", programs.device, *self.flags)
        if self.precision == "f32" and self.batch == 1:
            programs.check_against_onnx_runtime(model, self.inputs)


class Peer:
    """A case in PyTorch, in a process of its own, which starts to compile at once."""

    def __init__(self, case: Case) -> None:
        self.work = case.work
        self.name = "torch.compile" if case.name in MAIN else "PyTorch"
        mode = "compile" if case.name in MAIN else "eager"
        words = [case.name, str(case.batch), case.precision, mode]
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("torch_peer.py"), *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def answer(self) -> str:
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            raise SystemExit(f"{self.work}: the peer has failed")
        return line

    def milliseconds(self) -> float:
        print(RUNS, file=self.process.stdin, flush=True)
        return float(self.answer())


def export_all(names: list[str], folder: Path) -> dict[str, Path]:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        exported = pool.map(partial(networks.export, folder=folder), names)
        return dict(zip(names, exported, strict=True))


def network_rows(
    programs: Programs, cases: list[Case], models: dict[str, Path], rounds: int
) -> Iterator[str]:
    peers = [Peer(case) for case in cases]
    try:
        few_threads = Programs(programs.folder, programs.device, 4)
        with ThreadPoolExecutor(6) as checkers:
            list(checkers.map(lambda case: case.check(few_threads, models[case.name]), cases))
        for peer in peers:
            peer.answer()
        for case, peer in zip(cases, peers, strict=True):
            ours = partial(programs.model_ms, models[case.name], *case.flags, "--runs", RUNS)
            yield Contest(case.work, "ms", ours, peer.name, peer.milliseconds).row(rounds)
    finally:
        for peer in peers:
            peer.process.kill()
    for case in cases:
        if (case.name, case.precision) == ("resnet50", "f32"):
            model = networks.quantized(models[case.name])
            programs.output("tandem", "check", model, *case.flags)
            ms = programs.model_ms(model, *case.flags)
            yield f"| resnet50, batch {case.batch}, int8 | {ms:.3g} ms | | |"


def product_rows(programs: Programs, rounds: int) -> Iterator[str]:
    names = {"0/1": "f32, constant B", "0/0": "f32", "1/1": "f16, constant B", "1/0": "f16"}
    pairs: dict[str, list[tuple[float, float]]] = {key: [] for key in names}
    for _ in range(rounds):
        ours = programs.kernel_rates("planned_matmul", "FLOP", 1e12)
        for key, name in names.items():
            dtype = torch.half if "f16" in name else torch.float
            a, b = torch.randn(2, 4096, 4096, device="cuda", dtype=dtype)
            peer = 2 * 4096**3 / cuda_seconds(partial(torch.mm, a, b), 200) / 1e12
            pairs[key].append((ours[f"planned_matmul/4096/{key}"], peer))
    for key, name in names.items():
        yield row(f"matmul 4096^3, {name}", "TFLOP/s", "cuBLAS", pairs[key])

    lines = programs.output("clblast_matmul", 256, 1024, 4096, TANDEM_TENSOR_CORES="off")
    for size, our_rate, their_rate, speed in map(str.split, lines.splitlines()):
        figures = f"{float(our_rate):.3g} TFLOP/s | CLBlast {float(their_rate):.3g}"
        yield f"| portable matmul {size}^3, f32 | {figures} | {float(speed):.2f}x |"


def memory_rows(programs: Programs, rounds: int) -> Iterator[str]:
    source, target = torch.randn(2, 1 << 28, device="cuda")
    kernels = "softmax|layer_norm|sum_rows|sum_columns|transpose|(add_f32|and_u8)/1001/1"
    turns = []
    for _ in range(rounds):
        copy = (2 << 30) / cuda_seconds(partial(target.copy_, source), 50) / 1e12
        turns.append((programs.kernel_rates(kernels, "bytes", 1e12), copy))
    for name in turns[0][0]:
        yield row(f"{name} on 1 GB", "TB/s", "copy", [(ours[name], copy) for ours, copy in turns])


def cost_row(programs: Programs, case: Case, model: Path) -> str:
    """What tuning gains, the time from the host to the host, memory, and the portable kernels."""
    tuning = case.inputs.with_suffix(".json")
    programs.output("tandem", "tune", model, *case.flags, "--tuning-file", tuning)
    figures = programs.output("plan_costs", model, case.inputs, case.precision, tuning).split()
    untuned, from_host, held, least = map(float, figures)
    portable = programs.model_ms(model, *case.flags, "--runs", RUNS, TANDEM_TENSOR_CORES="off")
    memory = f"{held:.0f} MB, {held / least:.2f}x"
    return f"| {case.work} | {untuned:.0%} | {from_host:.3g} ms | {memory} | {portable:.3g} ms |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="opencl:nvidia")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--networks", nargs="*", default=MAIN + MORE)
    parts = ("kernels", "networks", "costs")
    parser.add_argument("--parts", nargs="*", default=parts, choices=parts)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models")
    arguments = parser.parse_args()
    programs = Programs(arguments.bin, arguments.device, len(os.sched_getaffinity(0)))
    show = partial(print, flush=True)

    show(HEADER)
    for rows in (product_rows, memory_rows) if "kernels" in arguments.parts else ():
        for line in rows(programs, arguments.rounds):
            show(line)
    if arguments.parts == ["kernels"]:
        return

    models = export_all(arguments.networks, arguments.models)
    with tempfile.TemporaryDirectory() as scratch:
        forms = itertools.product(("f32", "f16"), arguments.networks, BATCHES)
        cases = [Case(name, batch, precision, Path(scratch)) for precision, name, batch in forms]
        if "networks" in arguments.parts:
            for line in network_rows(programs, cases, models, arguments.rounds):
                show(line)
        if "costs" in arguments.parts:
            show("\n| Work | Untuned | Host to host | Device memory | Portable |")
            show("|---|---|---|---|---|")
            for case in cases:
                if case.name in MAIN:
                    show(cost_row(programs, case, models[case.name]))


if __name__ == "__main__":
    main()
