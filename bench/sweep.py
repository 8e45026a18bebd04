#!/usr/bin/env python3
"""Times many architectures on an NVIDIA GPU in turns with torch.compile, and lists their steps.

Workers check and compile the cases side by side, and then time them one at a time. With --steps
there is no peer, and any OpenCL device will do.
"""

import argparse
import itertools
import multiprocessing
import os
import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path

import networks
import tandem
import torch
import torch_peer
from architectures import HELD_OUT, STUDIED
from contest import HEADER, median_seconds, row

ROOT = Path(__file__).parents[1]
SETS = {"main": ("resnet50", "mobilenet_v2", "vit_b_16"), "studied": STUDIED, "held_out": HELD_OUT}
RUNS = 20


@dataclass(frozen=True, order=True)
class Case:
    precision: str
    name: str
    batch: int

    def __str__(self) -> str:
        return f"{self.name}, batch {self.batch}, {self.precision}"


@dataclass
class Result:
    case: Case
    text: str
    speed: float | None = None


class Contestants:
    """A case that has passed its check, and is ready on both sides."""

    def __init__(self, case: Case, arguments: argparse.Namespace) -> None:
        self.case = case
        self.device = tandem.Device(arguments.device, threads=2)
        model = tandem.Model.load(exported(case.name, arguments.models))
        self.plan = model.compile(self.device, precision=case.precision, allow_fallback=False)
        self.input = tandem.asarray(networks.example(case.name, case.batch).numpy(), device=self.device)
        report = tandem.check(self.plan, self.input)
        if not report.passed:
            raise RuntimeError(f"the check fails at {report.first_failure}")
        self.plan.warm_up(self.input)
        self.peer: Callable[[], None] | None = None
        if not arguments.steps:
            self.peer = torch_peer.captured(case.name, case.batch, case.precision, compiled=True)

    def milliseconds(self) -> float:
        def run_and_wait() -> None:
            self.plan.run(self.input)
            self.device.finish()

        return 1e3 * median_seconds(run_and_wait, RUNS, warm_up=0.03)

    def kinds(self) -> str:
        counts: Counter[str] = Counter()
        times: Counter[str] = Counter()
        for step, milliseconds in self.plan.profile(self.input):
            kind = f"{step.operators[0]} ({step.kernel.split(' split')[0].split(' 1')[0]})"
            counts[kind] += 1
            times[kind] += round(1e3 * milliseconds)
        lines = [f"{self.case}: {self.plan.describe(self.input).launches} launches"]
        lines += [f"  {us:7} us in {counts[kind]:3} of {kind}" for kind, us in times.most_common()]
        return "\n".join(lines)

    def result(self, rounds: int) -> Result:
        if self.peer is None:
            return Result(self.case, self.kinds())
        theirs = partial(torch_peer.cuda_seconds, self.peer, RUNS, warm_up=0.03)
        pairs = [(self.milliseconds(), 1e3 * theirs()) for _ in range(rounds)]
        speed = statistics.median(peer / ours for ours, peer in pairs)
        return Result(self.case, row(str(self.case), "ms", "torch.compile", pairs), speed)


def exported(name: str, folder: Path) -> Path:
    return networks.export(name, folder, dynamo=networks.architecture(name).needs_dynamo)


def work(
    cases: "Queue[Case | None]",
    results: "Queue[Result]",
    all_ready: Barrier,
    timing: Lock,
    arguments: argparse.Namespace,
) -> None:
    torch.set_num_threads(1)
    ready = []
    for case in iter(cases.get, None):
        try:
            ready.append(Contestants(case, arguments))
        except Exception as error:
            results.put(Result(case, f"| {case} | failed: {str(error)[:200]!r} | | |"))
    all_ready.wait()
    with timing:
        for contestants in ready:
            results.put(contestants.result(arguments.rounds))
    all_ready.wait()  # A process that ends keeps the GPU busy.


def run_part(cases: list[Case], arguments: argparse.Namespace) -> list[Result]:
    context = multiprocessing.get_context("spawn")
    count = min(arguments.workers, len(cases))
    with context.Pool(count) as pool:
        pool.map(partial(exported, folder=arguments.models), {case.name for case in cases}, 1)
    waiting: Queue[Case | None] = context.Queue()
    results: Queue[Result] = context.Queue()
    for case in [*cases, *[None] * count]:
        waiting.put(case)
    shared = (waiting, results, context.Barrier(count), context.Lock(), arguments)
    workers = [context.Process(target=work, args=shared) for _ in range(count)]
    for worker in workers:
        worker.start()
    found = sorted((results.get() for _ in cases), key=lambda result: result.case)
    for worker in workers:
        worker.join()
    return found


def summaries(results: list[Result]) -> list[str]:
    lines = []
    for (title, names), precision in itertools.product(SETS.items(), ("f32", "f16")):
        own = [r for r in results if r.case.name in names and r.case.precision == precision]
        if speeds := [result.speed for result in own if result.speed is not None]:
            mean, least = statistics.geometric_mean(speeds), min(speeds)
            work = f"{title}, {precision}: {len(speeds)} of {len(own)} cases"
            lines.append(f"| {work} | | | {mean:.2f}x, and at least {least:.2f}x |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="opencl:nvidia")
    parser.add_argument("--networks", nargs="*", default=["main", "studied"], help="or held_out")
    parser.add_argument("--batches", nargs="*", type=int, default=[32, 1])
    parser.add_argument("--precisions", nargs="*", default=["f16", "f32"])
    parser.add_argument("--steps", action="store_true", help="launches and time by kind of step")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--part", type=int, default=48, help="the cases that are held at once")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models")
    arguments = parser.parse_args()
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

    names = [name for word in arguments.networks for name in SETS.get(word, [word])]
    forms = itertools.product(names, arguments.batches, arguments.precisions)
    cases = [Case(precision, name, batch) for name, batch, precision in forms]
    results: list[Result] = []
    print("" if arguments.steps else HEADER)
    for first in range(0, len(cases), arguments.part):
        part = run_part(cases[first : first + arguments.part], arguments)
        print("\n".join(result.text for result in part), flush=True)
        results += part
    print("\n".join(summaries(results)))


if __name__ == "__main__":
    main()
