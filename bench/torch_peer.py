#!/usr/bin/env python3
"""torch_peer.py NETWORK BATCH f32|f16 compile|eager

A network in PyTorch on an NVIDIA GPU, with TF32 off, replayed as a CUDA graph. It prints a line
when it is ready, and then answers each number of runs on its input with their median milliseconds.
"""

import gc
import sys
from collections.abc import Callable

import networks
import torch
from contest import median_seconds


def cuda_seconds(call: Callable[[], object], runs: int, warm_up: float = 0.2) -> float:
    def call_and_wait() -> None:
        call()
        torch.cuda.synchronize()

    return median_seconds(call_and_wait, runs, warm_up)


def captured(name: str, batch: int, precision: str, *, compiled: bool) -> Callable[[], None]:
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    network = networks.build(name).cuda()
    x = networks.example(name, batch).cuda()
    if precision == "f16":
        # Tensor cores want the channels last.
        network = network.half().to(memory_format=torch.channels_last)
        x = x.half() if x.is_floating_point() else x
        x = x.to(memory_format=torch.channels_last) if x.dim() == 4 else x
    if compiled:
        torch.compiler.reset()
        network = torch.compile(network, dynamic=False, options={"freezing": True})
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        for _ in range(3):
            network(x)
        with torch.cuda.graph(graph):
            network(x)
    # The graph holds only the addresses of its tensors.
    kinds = (torch.Tensor, torch.nn.Parameter)
    held = (network, x, [t for t in gc.get_objects() if type(t) in kinds and t.is_cuda])
    return lambda: (graph, held)[0].replay()


def main(name: str, batch: str, precision: str, mode: str) -> None:
    replay = captured(name, int(batch), precision, compiled=mode == "compile")
    print("ready", flush=True)
    for runs in sys.stdin:
        print(1e3 * cuda_seconds(replay, int(runs)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
