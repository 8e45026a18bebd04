"""Each of ONNX's tests that Tandem passes alone, it passes as a provider."""

import ctypes
import os
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tandem
import tandem.onnx_backend

BF16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
NOT_PASSED_ALONE = "Tandem leaves it out, or its expected values are not followed"
NOT_TENSORS = "a plugin cannot give a sequence or an optional"
NOT_LOADED = "ONNX Runtime lacks its opset or domain"


def values_in(folder, role):
    values = []
    while True:
        stem = folder / f"{role}_{len(values)}"
        if stem.with_suffix(".pb").exists():
            values.append(onnx.numpy_helper.to_array(onnx.load_tensor(stem.with_suffix(".pb"))))
        elif stem.exists() or stem.with_suffix(".none").exists():
            values.append(values_in(stem, "element") if stem.exists() else None)
        else:
            return values


def agree(actual, expected, rtol, atol):
    if isinstance(expected, list):
        same = (agree(a, e, rtol, atol) for a, e in zip(actual, expected, strict=True))
        return all(same)
    if expected is None or actual is None:
        return actual is expected
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    if expected.dtype.kind in "biu":
        return np.array_equal(actual, expected)
    rtol = 2**-6 if expected.dtype == BF16 else rtol
    return np.allclose(actual.astype(float), expected.astype(float), rtol, atol, equal_nan=True)


def run_with_bf16(session, feeds):
    """ONNX Runtime's Python package converts no array of that type."""

    def wrapped(array):
        number = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array, number)

    def unwrapped(value):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.element_type())
        data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
        return np.frombuffer(data, dtype).reshape(value.shape())

    values = {name: wrapped(array) for name, array in feeds.items()}
    return list(map(unwrapped, session.run_with_ort_values(None, values)))


def outcome(folder, open_session):
    inputs, expected = (values_in(folder / "test_data_set_0", role) for role in ("input", "output"))
    given = folder / "tolerance.txt"
    bounds = [*map(float, given.read_text().split())] if given.exists() else [1e-3, 1e-7]
    try:
        alone = tandem.onnx_backend.prepare(folder / "model.onnx")
        if not agree(alone.run(inputs), expected, *bounds):
            return NOT_PASSED_ALONE
    except tandem.UnsupportedError:
        return NOT_PASSED_ALONE
    model = alone.plan.model
    if any(value.is_sequence or value.is_optional for value in model.outputs):
        return NOT_TENSORS
    try:
        session = open_session(folder / "model.onnx")
    except Exception as error:
        return NOT_LOADED if "Load model from" in str(error) else repr(error)
    feeds = {value.name: array for value, array in zip(model.inputs, inputs, strict=True)}
    has_bf16 = any(value.dtype == "bf16" for value in (*model.inputs, *model.outputs))
    try:
        actual = run_with_bf16(session, feeds) if has_bf16 else session.run(None, feeds)
    except Exception as error:
        return repr(error)
    return "passed" if agree(actual, expected, *bounds) else "wrong"


def test_node_tests(session, record_property, monkeypatch):
    if "TANDEM_NODE_TESTS" not in os.environ:
        pytest.skip("TANDEM_NODE_TESTS must name a folder from write_suites.py")
    monkeypatch.setenv("ALLOW_RELEASED_ONNX_OPSET_ONLY", "0")
    folders = sorted(Path(os.environ["TANDEM_NODE_TESTS"]).glob("*/*"))
    outcomes = {folder.name: outcome(folder, session) for folder in folders}
    record_property("outcomes", dict(Counter(outcomes.values())))
    fine = ("passed", NOT_PASSED_ALONE, NOT_TENSORS, NOT_LOADED)
    assert {name: found for name, found in outcomes.items() if found not in fine} == {}
    assert list(outcomes.values()).count("passed") > len(outcomes) / 2
