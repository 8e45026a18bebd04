#!/usr/bin/env python3
"""Times the CPU backend in bf16 and int8, in turns with its own f32, OpenVINO and PyTorch."""

import argparse
import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import networks
import numpy as np
import tandem
import torch
from contest import HEADER, median_seconds, openvino_call, row

ROOT = Path(__file__).parents[1]
SIDE = 4096
Call = Callable[[], Any]


@dataclass
class Units:
    device: tandem.Device
    arguments: argparse.Namespace

    def race(self, work: str, ours: Call, peers: dict[str, Call]) -> Iterator[str]:
        def milliseconds(call: Call) -> float:
            return 1e3 * median_seconds(call, warm_up=0.05, seconds=self.arguments.seconds)

        calls = [ours, *peers.values()]
        rounds = [[milliseconds(call) for call in calls] for _ in range(self.arguments.rounds)]
        for i, peer in enumerate(peers, 1):
            yield row(work, "ms", peer, [(times[0], times[i]) for times in rounds])

    def checked(self, model: Path, values: Any, precision: Any = "f32") -> Call:
        plan = tandem.Model.load(model).compile(self.device, precision=precision)
        if not tandem.check(plan, values[:1]).passed:
            raise SystemExit(f"{model.name} fails its check in {precision}")
        return partial(plan.run, tandem.asarray(values, device=self.device))

    def cases(self, *names: str) -> Iterator[tuple[str, Path, Any]]:
        for name in names:
            model = networks.export(name, self.arguments.models)
            for batch in self.arguments.batches:
                yield f"{name}, batch {batch}", model, networks.example(name, batch).numpy()

    def bf16(self) -> Iterator[str]:
        for work, model, values in self.cases("resnet50", "vit_b_16", "minilm"):
            ours = self.checked(model, values, "bf16")
            f32 = tandem.Model.load(model).compile(self.device)
            peers: dict[str, Call] = {
                "our f32": partial(f32.run, tandem.asarray(values, device=self.device)),
                "OpenVINO": openvino_call(model, values, self.arguments.threads, "bf16"),
            }
            exact = peers["our f32"]()[0].numpy()
            if not np.linalg.norm(ours()[0].numpy() - exact) < 0.1 * np.linalg.norm(exact):
                raise SystemExit(f"{work}: bf16 is far from f32")
            yield from self.race(f"{work}, bf16", ours, peers)

    def int8(self) -> Iterator[str]:
        """What is not quantised is f32 for Tandem. OpenVINO would rather have it in bf16."""
        for work, floats, values in self.cases("resnet50", "minilm"):
            model = networks.quantized(floats, unsigned=True)
            peers = {"OpenVINO": openvino_call(model, values, self.arguments.threads)}
            with contextlib.suppress(RuntimeError):  # It has no such kernels for some files.
                peers["OpenVINO with bf16"] = openvino_call(
                    model, values, self.arguments.threads, "bf16"
                )
            yield from self.race(f"{work}, int8", self.checked(model, values), peers)

    def matmul(self) -> Iterator[str]:
        """Neither side has packed B beforehand."""
        torch.set_num_threads(self.arguments.threads)
        seeded = torch.Generator().manual_seed(0)
        whole = torch.randint(-128, 128, (2, SIDE, SIDE), generator=seeded, dtype=torch.int8)
        a, b = (tandem.asarray(x.numpy(), device=self.device) for x in whole)
        ours, theirs = partial(tandem.matmul_integer, a, b), partial(torch._int_mm, *whole)
        if not np.array_equal(ours().numpy(), theirs().numpy()):
            raise SystemExit("the products in int8 differ")
        yield from self.race(f"matmul {SIDE}^3, int8", ours, {"PyTorch": theirs})

        exact = theirs().numpy()
        ours = partial(tandem.matmul, tandem.cast(a, "bf16"), tandem.cast(b, "bf16"))
        theirs = partial(torch.matmul, *whole.bfloat16())
        if not np.allclose(tandem.cast(ours(), "f32").numpy(), exact, rtol=2**-7, atol=2):
            raise SystemExit("the product in bf16 is wrong")
        yield from self.race(f"matmul {SIDE}^3, bf16", ours, {"PyTorch": theirs})


def main() -> None:
    parts = ("bf16", "int8", "matmul")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each turn")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 16])
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--models", type=Path, default=ROOT / "build/models")
    arguments = parser.parse_args()
    units = Units(tandem.Device("cpu", threads=arguments.threads), arguments)
    print(f"{units.device.info.name}, with {units.device.info.features[-1]}\n\n{HEADER}")
    for part in arguments.parts:
        for line in getattr(units, part)():
            print(line, flush=True)


if __name__ == "__main__":
    main()
