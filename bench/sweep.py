#!/usr/bin/env python3
"""Times many architectures on an NVIDIA GPU in turns with torch.compile, and lists their steps.

Workers check and compile the cases side by side. One that is ready stops the others while it is
timed. With --steps there is no peer, and any OpenCL device will do.
"""

import argparse
import gc
import itertools
import multiprocessing
import os
import signal
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing.managers import ListProxy
from pathlib import Path
from threading import Lock

import networks
import tandem
import torch
import torch_peer
from architectures import SETS
from contest import HEADER, median_seconds, row

ROOT = Path(__file__).parents[1]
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
        self.device = tandem.Device(arguments.device, threads=arguments.threads)
        model = tandem.Model.load(networks.export_quickly(case.name, arguments.models))
        self.plan = model.compile(self.device, precision=case.precision, allow_fallback=False)
        self.input = tandem.asarray(
            networks.example(case.name, case.batch).numpy(), device=self.device
        )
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


@contextmanager
def alone(workers: "ListProxy[int]", turn: Lock) -> Iterator[None]:
    """Has the GPU and the cores to itself."""
    with turn:
        others = [worker for worker in workers[:] if worker != os.getpid()]
        for worker in others:
            os.kill(worker, signal.SIGSTOP)
        try:
            yield
        finally:
            for worker in others:
                os.kill(worker, signal.SIGCONT)


def start_worker(workers: "ListProxy[int]") -> None:
    torch.set_num_threads(1)
    workers.append(os.getpid())


def measure(
    case: Case, workers: "ListProxy[int]", turn: Lock, arguments: argparse.Namespace
) -> Result:
    torch.compiler.reset()
    gc.collect()
    torch.cuda.empty_cache()
    try:
        contestants = Contestants(case, arguments)
    except Exception as error:
        return Result(case, f"| {case} | failed: {str(error)[:200]!r} | | |")
    with alone(workers, turn):
        return contestants.result(arguments.rounds)


def results_of(cases: list[Case], arguments: argparse.Namespace) -> Iterator[Result]:
    """In the order that they finish."""
    context = multiprocessing.get_context("spawn")
    count = min(arguments.workers, len(cases))
    with context.Manager() as manager:
        workers = manager.list()
        with ProcessPoolExecutor(count, context, start_worker, (workers,)) as pool:
            names = dict.fromkeys(case.name for case in cases)
            list(pool.map(partial(networks.export_quickly, folder=arguments.models), names))
            task = partial(measure, workers=workers, turn=manager.Lock(), arguments=arguments)
            for done in as_completed([pool.submit(task, case) for case in cases]):
                yield done.result()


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
    parser.add_argument("--threads", type=int, default=2, help="for each worker's check")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models")
    arguments = parser.parse_args()
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

    names = [name for word in arguments.networks for name in SETS.get(word, [word])]
    forms = itertools.product(names, arguments.batches, arguments.precisions)
    cases = [Case(precision, name, batch) for name, batch, precision in forms]
    results: list[Result] = []
    print("" if arguments.steps else HEADER)
    for result in results_of(cases, arguments):
        print(result.text, flush=True)
        results.append(result)
    print("\n".join(summaries(results)))


if __name__ == "__main__":
    main()
