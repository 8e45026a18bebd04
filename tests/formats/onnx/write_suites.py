"""write_suites.py FOLDER

Writes ONNX's test suites as files, a folder for each test, for node_tests and the fuzzer's seeds.
The onnx package makes its node tests in memory, and its last release with the PyTorch suites is
installed beside them for its data alone.
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

WITH_PYTORCH_SUITES = "onnx==1.22.0"
DATA = "backend/test/data"


def write_tensors(folder, role, values):
    """A sequence is a folder of its tensors, and an optional with no value an empty file."""
    for i, value in enumerate(values):
        if value is None:
            (folder / f"{role}_{i}.none").touch()
        if isinstance(value, list):
            (folder / f"{role}_{i}").mkdir()
            write_tensors(folder / f"{role}_{i}", "element", value)
        if isinstance(value, np.ndarray | np.generic):
            value = onnx.numpy_helper.from_array(np.asarray(value))
        if isinstance(value, onnx.TensorProto):
            (folder / f"{role}_{i}.pb").write_bytes(value.SerializeToString())


def write_node_tests(root):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    for case in cases:
        folder = root / case.name
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, folder / "model.onnx")
        (folder / "tolerance.txt").write_text(f"{case.rtol} {case.atol}\n")
        for i, (inputs, outputs) in enumerate(case.data_sets):
            data = folder / f"test_data_set_{i}"
            data.mkdir(exist_ok=True)
            write_tensors(data, "input", inputs)
            write_tensors(data, "output", outputs)


def main(root):
    shutil.rmtree(root, ignore_errors=True)
    write_node_tests(root / "node")
    shutil.copytree(Path(onnx.__path__[0], DATA, "simple"), root / "simple")
    with tempfile.TemporaryDirectory() as older:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        subprocess.run([*install, "--target", older, WITH_PYTORCH_SUITES], check=True)
        for suite in ("pytorch-converted", "pytorch-operator"):
            shutil.copytree(Path(older, "onnx", DATA, suite), root / suite)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
