"""Models that are unusual, but which people have and other runtimes take."""

import os
import subprocess

import files
import numpy as np
import onnx
import pytest
import tandem
from graphs import f32, i64, model_of, normal, plan_of, run
from numpy.testing import assert_allclose, assert_array_equal

X = f32([-1, 2])


@pytest.mark.parametrize(
    "row", ["r = Gather(x, i)", "s = Mul(x, x) g = Gather(s, i) r = Reshape(g, four)"]
)
def test_a_loop_with_no_passes_gives_no_rows(device, row):
    body = f"""y = Loop(n, "") <body = b (int64 i, bool c) => (bool d, float[] r) {{
        d = Identity(c) {row} }}>"""
    y = run(device, body, weights={"four": i64([4])}, x=np.zeros((0, 4), np.float32), n=i64(0))
    assert (y.shape, y.dtype) == ((0, 4), np.float32)


def test_a_loops_counter_may_be_a_vector(device):
    body = """y = Loop(n, "") <body = b (int64[1] i, bool[1] c) => (bool[1] d, float[] r) {
        d = Identity(c) j = Add(i, one) r = Slice(x, i, j) }>"""
    assert_array_equal(run(device, body, weights={"one": i64([1])}, x=X, n=i64(2)), [[-1], [2]])


def test_a_loop_with_no_count_or_condition_is_ended_by_its_body(device):
    body = """y = Loop("", "", x) <body = b (int64 i, bool c, float v) => (bool d, float w) {
        w = Add(v, v) d = Less(w, limit) }>"""
    assert run(device, body, x=f32(1), limit=f32(20)) == 32


def test_a_body_may_list_its_initializer_as_an_input(device):
    body = """y = Scan(s, x) <num_scan_inputs = 1,
        body = b (float a, float e, float k) => (float t) <float k = {10}> {
            p = Mul(e, k) t = Add(a, p) }>"""
    assert run(device, body, 9, s=f32(1), x=X) == 11


def test_an_output_needs_no_type(device):
    model = model_of("h = Shape(x) y = Relu(x)", {"x": X}, outputs="y h")
    model.graph.output[0].type.tensor_type.SetInParent()
    plan = plan_of(model, device)
    assert [output.dtype for output in plan.model.outputs] == [None, None]
    assert [y.tolist() for y in plan.run(X)] == [[0, 2], [2]]


@pytest.mark.parametrize("opset", [6, 28, 29])
def test_the_oldest_and_newest_opsets(device, opset):
    assert_array_equal(run(device, "y = Relu(x)", opset, x=X), [0, 2])


def test_a_model_may_import_only_another_domain(device):
    inputs = {"x": np.uint8([1, 4]), "s": f32(0.5)}
    model = model_of("y = com.microsoft.DequantizeLinear(x, s)", inputs)
    model.opset_import[0].CopyFrom(onnx.helper.make_opsetid("com.microsoft", 1))
    assert_array_equal(plan_of(model, device).run(inputs)[0], [0.5, 2])


def test_a_function_that_nothing_calls_may_hold_anything(device):
    model = model_of("y = Relu(x)", {"x": X})
    unused = """<domain: "own", opset_import: ["": 3]> F (a) => (b) {
        t = Constant <value = string {"x"}> () b = StringConcat(missing, t) }"""
    model.functions.append(onnx.parser.parse_function(unused))
    assert_array_equal(plan_of(model, device).run(X)[0], [0, 2])


def with_defaults():
    defaults = {"a": f32([10, 20]), "b": f32([1, 1])}
    return model_of("p = Mul(x, a) y = Add(p, b)", {"x": X, **defaults}, weights=defaults)


def test_an_input_with_a_default_may_be_given(device):
    plan = plan_of(with_defaults(), device)
    assert [value.name for value in plan.model.inputs] == ["x"]
    assert [value.name for value in plan.model.optional_inputs] == ["a", "b"]
    assert_array_equal(plan.run(x=X, b=f32([5, 6]))[0], [-5, 46])
    assert_array_equal(plan.run(X, a=X)[0], [2, 5])
    assert_array_equal(plan.run(X)[0], [-9, 41])
    assert tandem.check(plan, X, b=X).passed
    chain = plan.model.then(tandem.Model.trace(tandem.relu, X)).compile(device)
    assert_array_equal(chain.run(X, b=X)[0], [0, 42])
    with pytest.raises(tandem.InvalidArgumentError, match='"b" must be f32'):
        plan.run(X, b=i64([1, 2]))


def test_the_command_takes_an_input_with_a_default_by_name(tmp_path):
    onnx.save(with_defaults(), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", X)
    command = [files.PROGRAMS / "tandem", "run", "m.onnx", "-i", "b=x.npy", "x.npy", "-o", "."]
    subprocess.run([*command, "--device", "cpu"], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "output_0.npy"), [-11, 42])


def test_squeezing_no_axes_is_squeezing_all(device):
    assert run(device, "y = Squeeze(x, a)", x=normal(1, 3, 1), a=i64([])).shape == (3,)


@pytest.mark.parametrize("name", ["Squeeze", "ReduceSum <keepdims = 0>"])
def test_an_axis_may_be_named_twice(device, name):
    assert_array_equal(run(device, f"y = {name} (x, a)", x=X[:, None], a=i64([1, -1])), X)


@pytest.mark.parametrize(("pads", "expected"), [((-3, 3), [9, 9]), ((4, -3), [9, 9, 9])])
def test_a_crop_may_go_on_into_the_padding(device, pads, expected):
    y = run(device, "y = Pad(x, p, v)", x=f32([5, 6]), p=i64(pads), v=f32(9))
    assert_array_equal(y, expected)


def test_a_real_signal_needs_no_last_axis(device):
    x = normal(2, 24)
    y = run(device, 'y = STFT(x, n, "", n)', x=x, n=i64(8))
    assert_allclose(y[..., 0] + 1j * y[..., 1], np.fft.rfft(x.reshape(2, 3, 8)), atol=1e-5)


@pytest.mark.parametrize("shared", ["data", "data model"])
def test_the_hubs_cache_with_its_shared_store(device, tmp_path, shared):
    repository = tmp_path / "hub/models--a--b"
    snapshot = repository / "snapshots/main/onnx"
    snapshot.mkdir(parents=True)
    (repository / "blobs").mkdir()

    def put(name, contents):
        blob = repository / "blobs" / name
        blob.unlink(missing_ok=True)
        if name in shared:
            store = tmp_path / "hub/blobs" / name[:2]
            store.mkdir(parents=True, exist_ok=True)
            os.symlink(f"../../blobs/{name[:2]}/{name}", blob)
        blob.write_bytes(contents)
        if not (snapshot / name).is_symlink():
            os.symlink(f"../../../blobs/{name}", snapshot / name)

    def load(location):
        model = model_of("y = Add(x, w)", {"x": X}, weights={"w": X})
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
        model.graph.initializer[0].ClearField("raw_data")
        put("model", model.SerializeToString())
        return tandem.Model.load(snapshot / "model")

    put("data", X.tobytes())
    assert_array_equal(load("data").compile(device).run(X)[0], 2 * X)
    (tmp_path / "private").write_bytes(X.tobytes())
    os.symlink(tmp_path / "private", snapshot / "link")
    for location in ("../../../blobs/data", "../../../../../private", "link"):
        with pytest.raises(tandem.FileError, match="outside the model's folder"):
            load(location)
