#!/usr/bin/env python3
"""Times a tiny plan from Python and from C++, in turns. The difference is what Python adds."""

import argparse
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
import tandem
import torch

GRAPH = '<ir_version: 10, opset_import: ["" : 21]> g (float[16] x) => (float[16] y) { y = Relu(x) }'
CALLS = 20_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    program = parser.parse_args().bin / "plan_call"
    array = np.arange(-8, 8, dtype=np.float32)
    with tempfile.NamedTemporaryFile() as file:
        onnx.save(onnx.parser.parse_model(GRAPH), file.name)
        plan = tandem.Model.load(file.name).compile("cpu")
        tensor, theirs = tandem.asarray(array), torch.from_numpy(array)
        calls: dict[str, Callable[[], list[Any]]] = {
            "a Tensor": partial(plan.run, tensor),
            "a NumPy array": partial(plan.run, array),
            "a NumPy array by name": partial(plan.run, x=array),
            "a NumPy array, and one back": lambda: [np.asarray(plan.run(array)[0])],
            "a PyTorch array": partial(plan.run, theirs),
        }
        added: dict[str, list[float]] = {name: [] for name in calls}
        for _ in range(9):
            for name, call in calls.items():
                np.testing.assert_array_equal(call()[0], array.clip(0))
                own = float(subprocess.check_output([program, file.name, str(CALLS)]))
                added[name].append(1e6 * (timeit.timeit(call, number=CALLS) / CALLS - own))
    print(f"Plan::run takes {1e6 * own:.2f} us\n\n| Input | Python adds |\n|---|---|")
    for name, times in added.items():
        print(f"| {name} | {statistics.median(times):.1f} us |")


if __name__ == "__main__":
    main()
