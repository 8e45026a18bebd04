#!/usr/bin/env python3
"""Times a seeded Llama of 1B on an NVIDIA GPU, in turns with torch.compile, and on the CPU."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import llama
import numpy as np
import torch
from contest import HEADER, Contest, Programs, median_seconds

ROOT = Path(__file__).parents[1]
PROMPT, NEW, LONG_PROMPT = 128, 64, 2048


def as_cuda_graph(call: Callable[[], object]) -> Callable[[], None]:
    for _ in range(3):
        call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return partial(graph.replay)


class TorchPeer:
    """Greedy, with each token read by the host at once. Its cache is no larger than it needs."""

    def __init__(self, weights: dict[str, torch.Tensor], tokens: int, start: int) -> None:
        self.model = llama.Llama(weights, tokens + (start + NEW if start else 0))
        self.ids = torch.zeros(1, tokens, dtype=torch.int64, device="cuda")
        self.first = torch.arange(start, start + tokens, device="cuda")
        self.positions = self.first.clone()
        compiled = torch.compile(lambda *given: self.model(*given).argmax(), dynamic=False)
        self.replay = as_cuda_graph(lambda: self.ids.fill_(compiled(self.ids, self.positions)))

    def tokens_per_second(self, steps: int) -> float:
        def run() -> None:
            self.positions.copy_(self.first)
            for _ in range(steps):
                self.replay()
                self.ids[0, 0].item()
                self.positions += 1

        return steps * len(self.first) / median_seconds(run, 5)


def rate(programs: Programs, model: Path, *flags: object, **variables: str) -> float:
    """Of new tokens, unless the flags give a prompt."""
    lengths = () if "--prompt-tokens" in flags else ("--prompt-tokens", PROMPT, "--new-tokens", NEW)
    words = ("bench", model, "--json", "--no-fallback", "--runs", 3, *lengths, *flags)
    report = json.loads(programs.output("tandem", *words, **variables))
    return float(report["tokens_per_s" if lengths else "prompt_tokens_per_s"])


def check_logits(programs: Programs, model: Path, weights: dict[str, torch.Tensor]) -> None:
    ids = torch.arange(1, 2000, 100, device="cuda")[None]
    expected = llama.Llama(weights, 20)(ids, torch.arange(20, device="cuda")).float().cpu().numpy()
    empty = np.zeros((1, llama.KV_HEADS, 0, llama.HEAD_DIM), np.float16)
    files: list[Path] = []
    for array in (ids.cpu().numpy(), np.ones((1, 20), np.int64), *[empty] * 2 * llama.LAYERS):
        files.append(model.with_name(f"input_{len(files)}.npy"))
        np.save(files[-1], array)
    programs.output("tandem", "run", model, "-i", *files, "-o", model.parent)
    error = np.abs(np.load(model.with_name("output_0.npy"))[:, -1] - expected).max()
    if not error <= 0.03 * np.abs(expected).max():
        raise SystemExit(f"Tandem and PyTorch differ by {error}")


def peak_bytes(programs: Programs, model: Path, *flags: str) -> tuple[int, int]:
    """On the host and on the GPU."""
    free = least_free = torch.cuda.mem_get_info()[0]
    host = 0
    command = [str(programs.folder / "tandem"), "bench", str(model), *flags]
    with subprocess.Popen(command, env=programs.environment(), stdout=subprocess.DEVNULL) as run:
        while "VmHWM:" in (status := Path(f"/proc/{run.pid}/status").read_text()):
            host = 1024 * int(status.split("VmHWM:")[1].split()[0])
            least_free = min(least_free, torch.cuda.mem_get_info()[0])
            time.sleep(0.005)
    return host, free - least_free


def memory_rows(gpu: Programs, cpu: Programs, models: dict[llama.Form, Path]) -> Iterator[str]:
    driver = peak_bytes(gpu, ROOT / "examples/data/digits.onnx")[1]
    for programs, form in ((gpu, llama.F16), (gpu, llama.Q4_F16), (cpu, llama.Q4)):
        flags = f"--prompt-tokens {PROMPT} --new-tokens {NEW} --capacity 256 --runs 1".split()
        host, device = peak_bytes(programs, models[form], *flags)
        cache = 2 * llama.LAYERS * llama.KV_HEADS * llama.HEAD_DIM * 256 * form.dtype.itemsize
        least = models[form].with_suffix(".data").stat().st_size + cache
        used = host if programs is cpu else device - driver
        work = f"peak memory, {form.name}, {programs.device}"
        yield f"| {work} | {used / 1e6:.0f} MB | {least / 1e6:.0f} | {used / least:.2f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="opencl:nvidia")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    arguments = parser.parse_args()
    threads = len(os.sched_getaffinity(0))
    gpu, cpu = (Programs(arguments.bin, name, threads) for name in (arguments.device, "cpu"))
    torch.set_grad_enabled(False)
    weights = llama.seeded_weights("cuda")

    with tempfile.TemporaryDirectory() as scratch:
        forms = (llama.F16, llama.Q4_F16, llama.Q4)
        models = {form: llama.write(weights, form, Path(scratch)) for form in forms}
        f16, q4_f16, q4 = models.values()
        check_logits(gpu, f16, weights)
        with ThreadPoolExecutor() as pool:
            lengths = ("--prompt-tokens", 12, "--new-tokens", 1, "--capacity", 256)
            checks = [
                pool.submit(gpu.output, "tandem", "check", model, "--device", gpu.device, *lengths)
                for model in models.values()
            ]
            token = partial(TorchPeer(weights, 1, PROMPT).tokens_per_second, NEW)
            prompt = partial(TorchPeer(weights, LONG_PROMPT, 0).tokens_per_second, 1)
            for done in checks:
                done.result()

        memory = torch.ones(1 << 29)
        gigabytes = q4.with_suffix(".data").stat().st_size / 1e9
        ours = partial(rate, gpu)
        long_prompt = ("--prompt-tokens", LONG_PROMPT)
        contests = [
            ("new tokens, f16", partial(ours, f16), "torch.compile", token),
            ("new tokens, q4f16", partial(ours, q4_f16), "torch.compile in f16", token),
            ("new tokens, q4", partial(ours, q4), "torch.compile in f16", token),
            ("a prompt of 2,048, f16", partial(ours, f16, *long_prompt), "torch.compile", prompt),
            (
                "new tokens, q4, portable",
                partial(ours, q4, TANDEM_TENSOR_CORES="off"),
                "NVIDIA's",
                partial(ours, q4),
            ),
            (
                "new tokens, q4f16, capacity 8,192",
                partial(ours, q4_f16, "--capacity", 8192),
                "capacity 256",
                partial(ours, q4_f16, "--capacity", 256),
            ),
        ]
        print(HEADER)
        for work, tandem, peer_name, peer in contests:
            contest = Contest(work, "tokens/s", tandem, peer_name, peer)
            print(contest.row(arguments.rounds), flush=True)
        reading = Contest(
            "weights read, q4, cpu",
            "GB/s",
            lambda: rate(cpu, q4) * gigabytes,
            "a sum over 2 GB",
            lambda: memory.nbytes / 1e9 / median_seconds(memory.sum),
        )
        print(reading.row(arguments.rounds), *memory_rows(gpu, cpu, models), sep="\n")


if __name__ == "__main__":
    main()
