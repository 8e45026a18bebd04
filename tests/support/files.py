"""The source tree's data, and small models."""

import os
from pathlib import Path

import numpy as np
import onnx.parser

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(os.environ.get("TANDEM_PROGRAMS", ROOT / "build/bin")).resolve()
DIGITS = ROOT / "examples/data/digits.onnx"


def digit_images():
    return np.load(ROOT / "tests/data/digits_images.npy")


def digit_logits():
    """PyTorch's results for those images."""
    return np.load(ROOT / "tests/data/digits_logits.npy")


def parsed(graph, opset=21, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {graph}')
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def difference_model():
    return parsed("g (float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }")
