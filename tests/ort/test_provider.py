"""The execution provider, against ONNX Runtime's own."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import decoders
import files
import numpy as np
import onnx
import onnxruntime
import pytest
import tandem.ort
from onnxruntime.capi import onnxruntime_pybind11_state as errors

X = np.random.default_rng(0).normal(size=(5, 2)).astype(np.float32)
TREE = """TreeEnsembleRegressor<n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
    nodes_featureids = [0, 0, 0], nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"],
    nodes_values = [0.5, 0.0, 0.0], nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0],
    target_treeids = [0, 0], target_nodeids = [1, 2], target_ids = [0, 0],
    target_weights = [-3.0, 7.0]>"""


def with_ml(graph, **weights):
    model = files.parsed(graph.replace("TREE", f"ai.onnx.ml.{TREE}"), **weights)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 3))
    return model


def assert_agrees(session, model, **feeds):
    expected = decoders.session_of(model).run(None, feeds)
    for ours, theirs in zip(session.run(None, feeds), expected, strict=True):
        if np.asarray(theirs).dtype == object:
            np.testing.assert_array_equal(ours, theirs)
        else:
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def nodes_run(session):
    """ONNX Runtime's own nodes by their operators, and "Tandem" for each part, in order."""
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
    return ["Tandem" if n["provider"] == tandem.ort.NAME else n["op_name"] for n in nodes]


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_classifier_at_changing_batches_from_several_threads(session, device):
    if device == "opencl" and len(tandem.devices()) == 1:
        pytest.skip("there is no OpenCL device")
    images, logits = files.digit_images(), files.digit_logits()
    digits = session(files.DIGITS, device=device, threads=2, check=device == "opencl")

    def run(turn):
        rows = slice(turn % 3, turn % 3 + 1 + turn % 2)
        (scores,) = digits.run(None, {"images": images[rows]})
        np.testing.assert_allclose(scores, logits[rows], atol=1e-4)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(40)))


def test_parts_are_as_large_as_a_tree_ensemble_leaves_them(session, tmp_path):
    model = with_ml(
        """g (float[n, 2] x) => (float[n, 2] y, float[n, 2] z) {
            w = DequantizeLinear(codes, scale)  a = Sigmoid(x)  z = Tanh(x)  t = TREE(a)
            b = Exp(a)  c = MatMul(t, w)  d = Add(c, b)  y = Mul(d, a) }""",
        codes=np.int8([[3, -4]]),
        scale=np.float32(0.5),
    )
    with pytest.raises(errors.Fail, match="fallback to CPU EP has been explicitly disabled"):
        session(model)
    shared = session(model, shared=True, profile=tmp_path / "p")
    assert_agrees(shared, model, x=X)
    assert nodes_run(shared) == ["Tandem", "TreeEnsembleRegressor", "Tandem"]


def test_strings_are_left_even_in_an_operator_that_tandem_has(session, tmp_path):
    model = files.parsed(
        """g (float[n, 2] x, string[2] names) => (string[n] y) {
            best = ArgMax<axis = 1, keepdims = 0>(x)  y = Gather(names, best) }"""
    )
    shared = session(model, shared=True, profile=tmp_path / "p")
    assert_agrees(shared, model, x=X, names=np.array(["cat", "dog"], object))
    assert nodes_run(shared) == ["Tandem", "Gather"]


LOOP = """g (float[n, 2] x, int64 count) => (float[n, 2] y) { h = Relu(x)
    y = Loop<body = b (int64 i, bool go, float[n, 2] s) => (bool again, float[n, 2] next) {
        again = Identity(go)  half = Constant<value = float {0.5}>()
        t = STEP(s)  u = Mul(t, half)  v = Mul(h, outer)  next = Add(u, v) }>(count, , x) }"""


@pytest.mark.parametrize(("step", "first"), [("Tanh", ["Tandem"]), ("TREE", ["Tandem", "Loop"])])
def test_a_loop_is_taken_whole_or_not_at_all(session, tmp_path, step, first):
    model = with_ml(LOOP.replace("STEP", step), outer=np.float32([2, 3]))
    shared = session(model, shared=True, profile=tmp_path / "p")
    assert_agrees(shared, model, x=X, count=np.array(3))
    assert [name for name in nodes_run(shared) if name in ("Tandem", "Loop")] == first


def test_a_sequence_stays_within_a_part_or_with_onnx_runtime(session, tmp_path):
    inner = "s = SplitToSequence(x)  y = SequenceAt(s, i)"
    within = files.parsed(f"g (float[n, 2] x, int64 i) => (float[1, 2] y) {{ {inner} }}")
    assert_agrees(session(within), within, x=X, i=np.array(3))
    given_out = files.parsed(
        f"g (float[n, 2] x, int64 i) => (float[1, 2] y, seq(float[1, 2]) s) {{ {inner} }}"
    )
    shared = session(given_out, shared=True, profile=tmp_path / "p")
    assert_agrees(shared, given_out, x=X, i=np.array(3))
    assert nodes_run(shared) == ["SplitToSequence", "Tandem"]


def test_sizes_from_the_data_and_a_default_that_is_overridden(session):
    model = files.parsed(
        """g (float[n, 2] x, float least) => (int64[2, m] y) {
            over = Greater(x, least)  y = NonZero(over) }""",
        least=np.float32(0),
    )
    ours = session(model)
    assert_agrees(ours, model, x=X)
    assert_agrees(ours, model, x=X, least=np.array(100, np.float32))


@pytest.mark.parametrize(("form", "bits"), [("plain", 0), ("grouped", 4)])
@pytest.mark.parametrize("batch", [1, 2])
def test_a_decoders_own_loop(session, form, bits, batch):
    model = decoders.decoder_model(form, bits=bits)
    ours, theirs = session(model), decoders.session_of(model)
    pasts = decoders.empty_pasts(batch)
    for ids in [3, 1, 4], [1], [5], [9]:
        feeds = decoders.feeds_for(model, [ids] * batch, pasts)
        results = ours.run(None, feeds)
        for actual, expected in zip(results, theirs.run(None, feeds), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-3)
        pasts = dict(zip(pasts, results[1:], strict=True))


def test_the_precision_is_passed_on(session):
    (scores,) = session(files.DIGITS, precision="bf16").run(None, {"images": files.digit_images()})
    assert 1e-3 < np.abs(scores - files.digit_logits()).max() < 0.5


def test_errors_are_onnx_runtimes_own(session):
    lookup = session(
        files.parsed("g (float[n, 2] x, int64 i) => (float[2] y) { y = Gather(x, i) }")
    )
    with pytest.raises(errors.InvalidArgument, match=r'node "y".*9'):
        lookup.run(None, {"x": X, "i": np.array(9)})
    np.testing.assert_array_equal(lookup.run(None, {"x": X, "i": np.array(1)})[0], X[1])


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("devise", "cpu", 'no option "devise"'),
        ("device", "tpu", 'unknown device "tpu"'),
        ("precision", "f8", 'not "f8"'),
        ("threads", "-1", "whole number"),
        ("check", "maybe", "1 or 0"),
    ],
)
def test_a_wrong_option_is_named(session, option, value, message):
    with pytest.raises(Exception, match=message):
        session(files.DIGITS, **{option: value})


SPOILED = """
import sys, numpy as np, onnxruntime, tandem.ort
providers = [(tandem.ort.register(), {"device": "opencl", "check": sys.argv[2]})]
session = onnxruntime.InferenceSession(sys.argv[1], providers=providers, enable_fallback=0)
for rows in 4, 9:
    print(np.allclose(session.run(None, {"x": np.zeros((rows, 8), "f")})[0], 1 / 8))
"""


@pytest.mark.parametrize(("check", "is_right"), [("0", False), ("1", True)])
def test_the_check_replaces_a_wrong_device_by_the_cpu(tmp_path, check, is_right):
    if len(tandem.devices()) == 1:
        pytest.skip("there is no OpenCL device")
    model = files.parsed("g (float[n, 8] x) => (float[n, 8] y) { y = Softmax(x) }")
    onnx.save(model, tmp_path / "model.onnx")
    driver = {
        "TANDEM_OPENCL_LIBRARY": str(files.PROGRAMS / "libfake_opencl.so"),
        "TANDEM_FIRST_CONTACT": "off",
        "TANDEM_CACHE_DIR": str(tmp_path),
        "FAKE_CL": "lazy=-D",
    }
    command = [sys.executable, "-c", SPOILED, tmp_path / "model.onnx", check]
    done = subprocess.run(command, env=os.environ | driver, capture_output=True, text=True)
    assert done.stdout.split() == [str(is_right)] * 2, done.stderr
    assert done.stderr.count('"y" is wrong') == is_right
    assert ("softmax" in done.stderr) == is_right


def test_the_python_example():
    command = [sys.executable, files.ROOT / "examples/with_onnxruntime.py", files.DIGITS]
    assert subprocess.check_output(command, text=True) == f"It is a 7, says {tandem.ort.NAME}.\n"


def test_the_cpp_example(tmp_path):
    (compiled,) = (files.PROGRAMS.parent / "examples").rglob("with_onnxruntime.cpp.o")
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(library)
    program = tmp_path / "example"
    subprocess.run(["c++", compiled, library, f"-Wl,-rpath,{tmp_path}", "-o", program], check=True)
    command = [program, tandem.ort.library_path(), files.DIGITS]
    assert subprocess.check_output(command, text=True) == "It is a 7.\n"
