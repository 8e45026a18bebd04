"""The benchmark networks, from both of PyTorch's exporters, against ONNX Runtime."""

import os
import subprocess
from pathlib import Path

import networks
import numpy as np
import onnxruntime
import pytest

ROOT = Path(__file__).parents[2]
TANDEM = os.environ.get("TANDEM", ROOT / "build/bin/tandem")
MODELS = Path(os.environ.get("TANDEM_MODELS", ROOT / "build/models"))


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
@pytest.mark.parametrize("name", networks.NAMES)
def test_agrees_with_onnx_runtime(name, exporter, device, batch, tmp_path, record_property):
    model = networks.export(name, MODELS, dynamo=exporter == "dynamo")
    images = np.random.default_rng(batch).standard_normal((batch, *networks.IMAGE), np.float32)
    np.save(tmp_path / "images.npy", images)
    command = [TANDEM, "run", model, "-i", tmp_path / "images.npy", "-o", tmp_path]
    subprocess.run([*command, "--device", device, "--no-fallback"], check=True)

    (expected,) = onnxruntime.InferenceSession(model).run(None, {"images": images})
    error = np.abs(np.load(tmp_path / "output_0.npy") - expected).max() / np.abs(expected).max()
    record_property("relative_error", float(error))
    assert error < 1e-4
    if batch > 1:
        # Logits that ignored the image would agree for no good reason.
        assert np.abs(expected[0] - expected[1]).max() > 1e-2 * np.abs(expected).max()
