#!/usr/bin/env python3
"""Times many architectures on the CPU, in turns with ONNX Runtime and OpenVINO, in f32."""

import argparse
import os
import statistics
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import networks
import numpy as np
import tandem
from architectures import SETS
from contest import HEADER, Programs, median_seconds, openvino_call, row

ROOT = Path(__file__).parents[1]


def kinds_of_step(plan: tandem.Plan, values: tandem.Tensor) -> str:
    counts: Counter[str] = Counter()
    times: Counter[str] = Counter()
    for step, milliseconds in plan.profile(values):
        kind = f"{'+'.join(step.operators)} ({step.kernel})"
        counts[kind] += 1
        times[kind] += round(1e3 * milliseconds)
    return "\n".join(
        f"  {us:7} us in {counts[kind]:3} of {kind}" for kind, us in times.most_common()
    )


def speed_of(name: str, arguments: argparse.Namespace) -> float:
    """Over the faster peer."""
    model = networks.export_quickly(name, arguments.models)
    values = networks.example(name, 1).numpy()
    device = tandem.Device("cpu", threads=arguments.threads)
    plan = tandem.Model.load(model).compile(device)
    tensor = tandem.asarray(values, device=device)
    session = Programs(ROOT, "cpu", arguments.threads).session(model)
    calls: dict[str, Callable[[], object]] = {
        "Tandem": partial(plan.run, tensor),
        "ONNX Runtime": partial(session.run, None, {"images": values}),
        "OpenVINO": openvino_call(model, values, arguments.threads),
    }
    expected = session.run(None, {"images": values})[0]
    error = np.abs(plan.run(tensor)[0].numpy() - expected).max()
    # Where a model picks the best of near ties, only the check can tell rounding from a fault.
    if not error <= 1e-4 * np.abs(expected).max() and not tandem.check(plan, tensor).passed:
        raise SystemExit(f"{name}: Tandem and ONNX Runtime differ by {error}")

    times: dict[str, list[float]] = {side: [] for side in calls}
    for _ in range(arguments.rounds):
        for side, call in calls.items():
            times[side].append(1e3 * median_seconds(call, warm_up=0.06, seconds=arguments.seconds))
    ours = times.pop("Tandem")
    peer = min(times, key=lambda side: statistics.median(times[side]))
    pairs = list(zip(ours, times[peer], strict=True))
    print(row(name, "ms", peer, pairs), flush=True)
    if arguments.steps:
        print(kinds_of_step(plan, tensor))
    return statistics.median(theirs / own for own, theirs in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="*", default=["studied"], help="or held_out")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--steps", action="store_true", help="time by kind of step")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each turn")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models")
    arguments = parser.parse_args()
    print(HEADER)
    for word in arguments.networks:
        speeds = [speed_of(name, arguments) for name in SETS.get(word, [word])]
        if word in SETS:
            mean, least = statistics.geometric_mean(speeds), min(speeds)
            print(f"| {word} | | | {mean:.2f}x, and at least {least:.2f}x |")


if __name__ == "__main__":
    main()
