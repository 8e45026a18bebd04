#!/usr/bin/env python3
"""Times each operator in turns with ONNX Runtime, to find costs that grow faster than the job.

Each is run at a usual size, at ten times that, and with ten times its attribute if it has one.
Every call has a length not seen before, so Tandem's times include compiling.
"""

import argparse
import os
import re
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tandem
from onnx import helper, numpy_helper
from operator_cases import Case, all_cases

USUAL = 32


def model_of(case: Case, k: int, example: dict[str, Any]) -> bytes:
    node = case.node.format(k=k, odd=k + 1)
    header = f'<ir_version: 10, opset_import: ["" : {case.opset}]>'
    model = onnx.parser.parse_model(f"{header} g () => () {{ {node} }}")
    for name, values in example.items():
        if name[0].isupper():
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        else:
            number = helper.np_dtype_to_tensor_dtype(values.dtype)
            model.graph.input.append(helper.make_tensor_value_info(name, number, None))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in model.graph.node[0].output)
    return bytes(model.SerializeToString())


def check(case: Case, actual: list[Any], expected: list[Any]) -> None:
    is_random = re.search("Random|Bernoulli|Multinomial", case.node)
    for tensor, wanted in zip(actual, expected, strict=True):
        found, wanted = np.float64(tensor.numpy()), np.float64(wanted)
        if is_random:
            found, wanted = found.std(), wanted.std()
        bound = (0.05 if is_random else 2e-3) * np.linalg.norm(wanted)
        if found.shape != wanted.shape or not np.linalg.norm(found - wanted) <= bound:
            raise SystemExit(f"{case.node}: Tandem and ONNX Runtime differ")


def timed(run: Callable[[Any], list[Any]], calls: list[Any]) -> tuple[float, list[Any]]:
    """The median milliseconds and the last outputs. The first call only warms up."""
    warm = time.perf_counter() + 0.03
    while time.perf_counter() < warm:
        run(calls[0])
    times: list[float] = []
    outputs: list[Any] = []
    for feeds in calls[1:]:
        outputs.clear()
        start = time.perf_counter()
        outputs = run(feeds)
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times), outputs


def contest(case: Case, n: int, k: int, device: tandem.Device, calls: int) -> tuple[float, float]:
    """Tandem's and ONNX Runtime's median milliseconds."""
    model = model_of(case, k, case.inputs(n, k))
    plan = tandem.Model.from_bytes(model).compile(device)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feeds = [
        {name: x for name, x in case.inputs(length, k).items() if name[0].islower()}
        for length in range(n + calls, n - 1, -1)
    ]
    peer, expected = timed(partial(session.run, None), feeds)
    del session  # Its workers would go on spinning.
    ours, actual = timed(plan.run, feeds)
    check(case, actual, [case.oracle(**feeds[-1])] if case.oracle else expected)
    return ours, peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=5)
    parser.add_argument("--only", default="", help="a regular expression for the nodes")
    arguments = parser.parse_args()
    device = tandem.Device("cpu", threads=len(os.sched_getaffinity(0)))
    print("| Node | Usual | Ten times the input | Ten times k |\n|---|---|---|---|")
    speeds = []
    for case in (case for case in all_cases() if re.search(arguments.only, case.node)):
        sizes = [(USUAL, case.k), (10 * USUAL, case.k), (USUAL, 10 * case.k)][: 3 if case.k else 2]
        cells = []
        for n, k in sizes:
            ours, peer = contest(case, n, k, device, arguments.calls)
            cells.append(f"{peer / ours:.2f}x of {peer:.3g} ms")
            speeds += [(peer / ours, case.node)] if peer > 1 else []
        print(f"| `{case.node}` | {' | '.join(cells)} |", flush=True)
    if speeds:
        mean = statistics.geometric_mean(speed for speed, _ in speeds)
        print(f"\nOf {len(speeds)} that take ONNX Runtime over 1 ms, the mean is {mean:.2f}x.")
        print(*(f"{speed:.2f}x  {node}" for speed, node in sorted(speeds)[:30]), sep="\n")


if __name__ == "__main__":
    main()
