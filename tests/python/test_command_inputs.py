"""The command's named dimensions, typed inputs and summaries."""

import json
import subprocess

import files
import numpy as np
import onnx
import pytest

MASKED = """g (float[batch, length] x, float[batch, length] mask) => (float[batch, length] y) {
    y = Mul(x, mask) }"""


@pytest.fixture
def command(tmp_path):
    def run(name, graph, *flags, code=0):
        onnx.save(files.parsed(graph), tmp_path / "model.onnx")
        words = [files.PROGRAMS / "tandem", name, "model.onnx", "--device", "cpu", *flags]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stderr if code else done.stdout

    return run


@pytest.mark.parametrize(
    ("flags", "shape"),
    [
        ("--dim length=7", "f32[1, 7]"),
        ("--dim length=7 --dim batch=3", "f32[3, 7]"),
        ("--shape mask=2x5", "f32[2, 5]"),
        ("-i x=1,2,3,4 --dim batch=2", "f32[2, 2]"),
    ],
)
def test_a_dimension_holds_in_every_input(command, flags, shape):
    plan = json.loads(command("info", MASKED, "--json", *flags.split()))
    assert (plan["steps"][-1]["output"], plan["no_plan"]) == (shape, None)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--dim length=N"),
        ("--dim time=7", "the named ones are: batch, length"),
        ("--dim length=-1", "a whole number"),
        ("--dim length", "a whole number"),
        ("--dim length=1 --dim length=2", "twice"),
        ("--dim length=7 --shape x=1x3", "--dim says that length is 7"),
        ("--dim batch=2 -i x=1,2,3", "3 numbers cannot fill"),
        ("-i x=1,,3", "1,,3: cannot open"),
    ],
)
def test_a_wrong_dimension_is_named(command, flags, message):
    assert message in command("bench", MASKED, *flags.split(), code=2)


def test_info_describes_a_model_with_open_shapes(command):
    text = command("info", MASKED)
    assert "f32[batch, length]" in text and "Mul x1" in text and "--dim length=N" in text
    assert json.loads(command("info", MASKED, "--json"))["steps"] == []
    pairs = """g (float[n] x) => (float[m, 2] y) {
        s = Constant<value_ints = [-1, 2]>()  y = Reshape(x, s) }"""
    assert "No plan yet" in command("info", pairs)
    assert "reshape" in command("info", pairs, "--dim", "n=3", code=2)


@pytest.mark.parametrize(
    ("declared", "typed", "expected"),
    [
        ("float[3]", "0.6,1,-8e-1", np.float32([0.6, 1, -0.8])),
        ("float16[b, n]", "-inf, +.5", np.float16([[-np.inf, 0.5]])),
        ("int64", "9007199254740993", np.int64(2**53 + 1)),
        ("uint64[1]", "18446744073709551615", np.uint64([2**64 - 1])),
        ("bool[n, 2]", "true,0,False,1", np.array([[True, False], [False, True]])),
        ("uint8[1]", "256", None),
        ("uint32[1]", "-1", None),
        ("int32[1]", "1.5", None),
        ("bool[1]", "2", None),
        ("float16[1]", "1e5", None),
    ],
)
def test_typed_inputs(command, tmp_path, declared, typed, expected):
    graph = f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}"
    if expected is None:
        assert f"cannot hold {typed}" in command("run", graph, "-i", f"x={typed}", code=2)
    else:
        command("run", graph, "-i", f"x={typed}", "-o", ".")
        np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), expected, strict=True)


LAYERS = "g (float[4, 4] x) => (float[4, 4] y) { a = Softmax(x) b = MatMul(a, x) y = Softmax(b) }"


def test_a_check_lists_right_steps_only_on_request(command):
    summary = command("check", LAYERS)
    assert "Steps: 3, outputs: 1, right: 4, wrong: 0" in summary and " ok\n" not in summary
    assert command("check", LAYERS, "--all-steps").count(" ok\n") == 4


def test_a_profile_ends_with_totals_by_kind(command):
    flags = ["--runs", "1", "--profile", "trace.json"]
    report = json.loads(command("bench", LAYERS, "--json", *flags))
    assert {kind["kind"]: kind["steps"] for kind in report["kinds"]} == {"softmax": 2, "matmul": 1}
    total = sum(step["ms"] for step in report["steps"])
    assert sum(kind["ms"] for kind in report["kinds"]) == pytest.approx(total)
    last = [line.split()[0] for line in command("bench", LAYERS, *flags).splitlines()[-4:]]
    assert sorted(last) == ["all", "kind", "matmul", "softmax"]
