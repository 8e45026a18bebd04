"""Models, plans and checks."""

import os
import pickle
import subprocess
import sys
import threading
from collections import UserDict

import files
import numpy as np
import onnx
import pytest
import tandem
from numpy.testing import assert_allclose, assert_array_equal
from tandem.testing import assert_backends_agree

A, B = np.array([5, 7], np.float32), np.array([1, 2], np.float32)


@pytest.fixture
def subtract():
    return tandem.Model.from_bytes(files.difference_model().SerializeToString()).compile("cpu")


def test_a_model_gives_pytorchs_results(device):
    plan = tandem.Model.load(files.DIGITS).compile(device, allow_fallback=False)
    (logits,) = plan.run(files.digit_images())
    assert logits.device == plan.device
    assert_allclose(logits, files.digit_logits(), atol=1e-4)
    assert "conv" in [step.operators[0] for step in plan.prepare([(1, 1, 8, 8)]).steps]


def test_inputs_go_by_place_or_by_name(subtract):
    run = subtract.run
    for outputs in run(A, B), run([A, B]), run(A, b=B), run(b=B, a=A), run({"b": B, "a": A}):
        assert outputs[0].tolist() == [4, 5]
    assert run(UserDict(b=B, a=A))[0].tolist() == [4, 5]
    described = repr(subtract.model.inputs[0])
    assert described.startswith("ValueInfo(name='a', dtype=DType.f32, shape=['n'], ")


@pytest.mark.parametrize(
    ("placed", "named", "message"),
    [
        ([A], {}, r"takes 2 inputs \(a, b\), not 1"),
        ([A], {"a": A}, '"a" is given twice'),
        ([A], {"c": A}, '"c" is not one of the model\'s; it takes a, b'),
        ([], {"a": A}, "no value is given for b"),
        ([A, B.astype("f8")], {}, r'"b" must be f32\[n\], not f64\[2\]'),
    ],
)
def test_wrong_inputs_are_named(subtract, placed, named, message):
    with pytest.raises(ValueError, match=message):
        subtract.run(*placed, **named)


def test_outputs_go_into_the_callers_arrays(subtract):
    room = np.zeros(4, np.float32)
    subtract.run_into({"a": A, "b": B}, [room[1:3]])
    assert room.tolist() == [0, 4, 5, 0]
    subtract.run_into([B, A], room[:2])
    assert room.tolist() == [-4, -5, 5, 0]
    for wrong in room[::2], np.broadcast_to(A, 2), [0.0, 0.0]:
        with pytest.raises(ValueError, match="writable, aligned and C-contiguous"):
            subtract.run_into([A, B], [wrong])


@pytest.mark.parametrize("load", [tandem.Model.load, tandem.load_tensor, tandem.load_safetensors])
def test_a_missing_file_is_an_error_of_both_kinds(load, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent") as caught:
        load(tmp_path / "absent")
    assert isinstance(caught.value, tandem.FileError)


def test_bad_models_raise_ordinary_errors(tmp_path):
    with pytest.raises(OSError, match="empty"):
        tandem.Model.from_bytes(b"")
    unknown = files.parsed("g (float x) => (float y) { y = Frobnicate(x) }")
    with pytest.raises(NotImplementedError, match="Frobnicate"):
        tandem.Model.from_bytes(unknown.SerializeToString())


def test_a_run_lets_other_threads_work():
    square = np.ones((512, 512), np.float32)
    plan = tandem.Model.trace(lambda x: x @ x, square).compile("cpu")
    tensor, go, seen = tandem.asarray(square), threading.Event(), []
    other = threading.Thread(target=lambda: seen.append(go.wait()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So only a call that lets go of the GIL gives the other a turn.
    try:
        go.set()
        assert any(plan.run(tensor) and seen for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_an_error_in_a_traced_function_comes_through():
    with pytest.raises(ZeroDivisionError):
        tandem.Model.trace(lambda x: 1 / 0, A)


def test_a_pickled_plan_needs_no_files_and_chooses_its_device_again(tmp_path, opencl):
    onnx.save(
        onnx.load(files.DIGITS), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0
    )
    plan = tandem.Model.load(tmp_path / "m.onnx").compile("auto", "f16")
    pickled = pickle.dumps((plan, files.digit_images()))
    for file in tmp_path.iterdir():
        file.unlink()
    script = f"""import os, pickle, sys
os.environ["TANDEM_DEVICE"] = "{opencl}"
plan, images = pickle.load(sys.stdin.buffer)
pickle.dump((plan.device.info.id, plan.run(images)[0].numpy()), sys.stdout.buffer)"""
    name, logits = pickle.loads(
        subprocess.check_output([sys.executable, "-c", script], input=pickled)
    )
    assert name.startswith("opencl")
    assert 1e-4 < np.abs(logits - files.digit_logits()).max() < 0.1


def test_a_traced_model_pickles():
    model = tandem.Model.trace(lambda a, b: (a * B - b, a), A, B)
    outputs = pickle.loads(pickle.dumps(model)).compile("cpu").run(input_0=A, input_1=B)
    assert [output.tolist() for output in outputs] == [[4, 12], [5, 7]]


def test_a_report_is_a_table_in_which_names_stay_text(device):
    model = files.difference_model()
    model.graph.node[0].name = "<script>"
    report = tandem.check(
        tandem.Model.from_bytes(model.SerializeToString()).compile(device), A, b=B
    )
    assert report.passed
    assert [(step.name, step.kind) for step in report.steps] == [
        ("<script>", "step"),
        ("y", "output"),
    ]
    assert "<td>&lt;script&gt;</td><td>subtract</td>" in report._repr_html_()
    assert "2 of 2 comparisons agree" in str(report)


def test_the_assertion_passes_and_fails(opencl):
    images = files.digit_images()
    assert assert_backends_agree(files.DIGITS, images, device=opencl).device.startswith("opencl")
    assert assert_backends_agree(lambda x: tandem.relu(x - 0.5), images, device=opencl)
    with pytest.raises(AssertionError, match=r"(?s)FAILED on opencl.*kernel"):
        assert_backends_agree(files.DIGITS, images, device=opencl, precision="f16", atol=0)
    with pytest.raises(tandem.DeviceUnavailableError):
        assert_backends_agree(files.DIGITS, images, device="opencl:abacus")


def test_the_assertion_checks_the_cpu_only_when_it_is_named():
    assert assert_backends_agree(tandem.relu, A, device="cpu")
    assert assert_backends_agree(tandem.add, [A, B], device="cpu")
    assert assert_backends_agree(lambda x, y: x - y, {"y": A, "x": B}, device="cpu")
    with pytest.raises(ValueError, match="all by place or all by name"):
        assert_backends_agree(lambda x, y: x - y, A, y=B, device="cpu")
    script = "import tandem.testing as t; t.assert_backends_agree(abs, 1.0, device='auto')"
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"TANDEM_OPENCL_LIBRARY": "absent.so", "TANDEM_DEVICE": ""},
        capture_output=True,
        text=True,
    )
    assert "DeviceUnavailableError: there is no GPU" in done.stderr


def test_the_onnx_backend_runs_models_and_nodes(device):
    backend = tandem.onnx_backend
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA")
    assert_array_equal(backend.run_model(files.difference_model(), [A, B], device)["y"], A - B)
    node = onnx.helper.make_node("Greater", ["a", "b"], ["y"])
    assert_array_equal(backend.run_node(node, [A, B], device)[0], A > B, strict=True)


def test_the_command_runs_with_its_exit_codes():
    command = [sys.executable, "-m", "tandem"]
    assert subprocess.check_output([*command, "--version"], text=True).strip() == tandem.__version__
    assert subprocess.run([*command, "info", "absent.onnx"], capture_output=True).returncode == 2
