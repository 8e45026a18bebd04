#!/usr/bin/env python3
"""Times recurrent layers on an NVIDIA GPU in turns with PyTorch's cuDNN, and then the voices.

Every call has a length not seen before, and goes from the host to the host.
"""

import argparse
import os
from itertools import product
from typing import Any

import numpy as np
import onnx
import tandem
import torch
import varying
from contest import HEADER, row
from onnx import numpy_helper
from voices import Feeds

# Where ONNX has each of PyTorch's gates.
GATES = {"LSTM": [0, 2, 3, 1], "GRU": [1, 0, 2]}


def torch_layer(model: bytes, device: str) -> Any:
    graph = onnx.load_from_string(model).graph
    kind = graph.node[0].op_type
    w, r, b = map(numpy_helper.to_array, graph.initializer)
    layer = getattr(torch.nn, kind)(w.shape[2], r.shape[2], bidirectional=len(w) == 2)
    for parameters, *weights, biases in zip(layer.all_weights, w, r, b, strict=True):
        for parameter, values in zip(parameters, [*weights, *np.split(biases, 2)], strict=True):
            gates = values.reshape(len(GATES[kind]), -1)[GATES[kind]]
            parameter.copy_(torch.from_numpy(gates.reshape(values.shape)))
    return layer.to(device)


def one_round(work: varying.Work, device: tandem.Device, peer_device: str) -> tuple[float, float]:
    assert isinstance(work.model, bytes)
    plan, layer = work.loaded().compile(device), torch_layer(work.model, peer_device)

    def run_peer(feeds: Feeds) -> list[Any]:
        return [layer(torch.from_numpy(feeds["x"]).to(peer_device))[0].cpu()]

    ours, actual = varying.timed(lambda feeds: [plan.run(feeds)[0].numpy()], work.calls)
    peer, expected = varying.timed(run_peer, work.calls)
    for a, b in zip(actual, expected, strict=True):
        if not varying.distance(a.ravel(), b.ravel()) <= work.tolerance:
            raise SystemExit("Tandem and PyTorch differ")
    return ours, peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="opencl:nvidia")
    parser.add_argument("--peer-device", default="cuda")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False
    device, rounds = tandem.Device(arguments.device), range(arguments.rounds)
    print(HEADER)
    for layer in product(GATES, (1, 2), (100, 1000)):
        work = varying.recurrent(*layer)
        pairs = [one_round(work, device, arguments.peer_device) for _ in rounds]
        print(row(varying.recurrent_name(*layer), "ms", "PyTorch", pairs), flush=True)
    threads = len(os.sched_getaffinity(0))
    for name, make in (("Piper", varying.piper), ("Kokoro", varying.kokoro)):
        work = make()
        pairs = [varying.one_round(work, device, threads) for _ in rounds]
        print(row(name, "s of speech/s", "ONNX Runtime on the CPU", pairs), flush=True)


if __name__ == "__main__":
    main()
