#!/usr/bin/env python3
"""first_result.py MODEL INPUT.npy THREADS

Prints the milliseconds that ONNX Runtime takes to load a model and run it once, and the megabytes
by which that raises the peak memory of a process that has already imported it.
"""

import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime


def peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def main(model: str, inputs: str, threads: str) -> None:
    feed = {"images": np.load(inputs)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    before, start = peak_megabytes(), time.perf_counter()
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    session.run(None, feed)
    print(1e3 * (time.perf_counter() - start), peak_megabytes() - before)


if __name__ == "__main__":
    main(*sys.argv[1:])
