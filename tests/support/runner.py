"""Runs ONNX files with Tandem and with ONNX Runtime."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from files import PROGRAMS

DEVICES = os.environ.get("TANDEM_TEST_DEVICES", "cpu,opencl").split(",")


class Refused(Exception):
    pass


def tandem(model, sets, device, precision="f32"):
    """The outputs for each set of inputs, all from one plan with no fallback."""
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, str(i)) for i in range(len(sets))]
        for folder, inputs in zip(folders, sets, strict=True):
            folder.mkdir()
            for i, array in enumerate(inputs):
                np.save(folder / f"input_{i}.npy", array)
        command = [PROGRAMS / "run_sets", model, device, precision, *folders]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode == 2:
            raise Refused(done.stderr)
        done.check_returncode()
        return [
            [np.load(folder / f"output_{i}.npy") for i, _ in enumerate(folder.glob("output_*"))]
            for folder in folders
        ]


def session(model):
    return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])


def peer(session, inputs):
    names = [value.name for value in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=False)))


def error(actual, expected, order=np.inf):
    """The difference's norm over the expected values', in the worst output.

    By default a norm is the largest magnitude.
    """
    assert [a.shape for a in actual] == [e.shape for e in expected]
    errors = [
        np.linalg.norm(a.astype(np.float64).ravel() - e.ravel(), order)
        / max(np.linalg.norm(e.ravel(), order), 1e-30)
        for a, e in zip(actual, expected, strict=True)
    ]
    return float(np.max(errors))
