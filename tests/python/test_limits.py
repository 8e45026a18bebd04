"""Models that ask for too much are refused, with only a gigabyte of address space to take."""

import signal
import subprocess

import files
import numpy as np
import onnx
import pytest
import tandem

DOUBLING = "".join(
    f'<domain: "own", opset_import: ["" : 21, "own" : 1]> f{i} (x) => (y) '
    + (f"{{ h = own.f{i - 1}(x) y = own.f{i - 1}(h) }}" if i else "{ y = Neg(x) }")
    for i in range(40)
)
BODY = "body = b (int64 i, bool c, float v) => (bool d, float w)"
ENDLESS = f"""g (float x) => (float y) <bool yes = {{1}}> {{
    y = Loop("", yes, x) <{BODY} {{ w = Abs(v) d = Equal(w, w) }}> }}"""


def limited(tmp_path, graph, command, *flags):
    onnx.save(files.parsed(graph), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.float32(1))
    words = [
        files.PROGRAMS / "tandem",
        command,
        "m.onnx",
        "--device",
        "cpu",
        "--threads",
        "1",
        *flags,
    ]
    script = ["sh", "-c", 'ulimit -v 1000000; exec "$@"', "sh"]
    return subprocess.run([*script, *words], cwd=tmp_path, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("g (float[1, 1, 1, 1, 1, 1, 1, 1, 1] x) => (float y) { y = Neg(x) }", "at most 8 axes"),
        ("g (float[4294967296, 4294967296] x) => (float y) { y = Neg(x) }", "too many elements"),
        ("g (float x) => (float y) { y = own.f39(x) }" + DOUBLING, "over 200000 nodes"),
        (
            "g () => (float y) <int64[2] s = {99999, 99999}> { y = ConstantOfShape(s) }",
            "make a constant",
        ),
        (
            "g () => (int64 y) <int64 a = {1}, int64 b = {9000000000}> { y = Range(a, b, a) }",
            "make a constant",
        ),
        (
            "g (float[1, 2, 1] x) => (float y) <int64 n = {99999999}> { y = DFT(x, n) }",
            "up to 67108864 points",
        ),
    ],
    ids=["rank", "elements", "functions", "constant", "range", "fourier"],
)
def test_a_model_past_a_limit_is_refused(tmp_path, graph, message):
    done = limited(tmp_path, graph, "info")
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("scan_inputs_below_zero", "cannot scan"),
        ("col2im_extent_below_zero", "negative extent"),
        ("col2im_extent_too_large", "too many elements"),
        ("resize_to_nan", "must be integers"),
    ],
)
def test_what_the_fuzzer_found_is_refused(name, message):
    model = tandem.Model.load(files.ROOT / f"tests/fuzz/found/{name}.onnx")
    shapes = [[n if isinstance(n, int) else 2 for n in value.shape] for value in model.inputs]
    with pytest.raises(tandem.Error, match=message):
        model.compile("cpu").prepare(shapes)


@pytest.mark.parametrize("command", [["info"], ["info", "--json"], ["run"], ["check"]])
@pytest.mark.parametrize("operator", ["Neg", "Reshape"])
def test_no_name_reaches_the_terminal_or_a_path(tmp_path, command, operator):
    name = "../\x1b[2J\x9b2J\x07é"
    model = files.parsed(f"g (float[2] x) => (float[2] y) {{ y = {operator}(x) }}")
    node, graph = model.graph.node[0], model.graph
    node.name = node.output[0] = graph.output[0].name = name
    node.input[0] = graph.input[0].name = name * 2
    graph.output[0].type.tensor_type.shape.dim[0].dim_param = name
    np.save(tmp_path / "x.npy", np.ones(2, np.float32))
    onnx.save(model, tmp_path / "m.onnx")
    flags = ["--device", "cpu", *(["-i", "x.npy", "-o", "out"] if command == ["run"] else [])]
    done = subprocess.run(
        [files.PROGRAMS / "tandem", *command, "m.onnx", *flags],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == (0 if operator == "Neg" else 2), done.stderr
    assert (done.stdout + done.stderr).replace("\n", "").isprintable()
    assert {path.name for path in tmp_path.rglob("*")} <= {"m.onnx", "x.npy", "out", "output_0.npy"}


def test_the_command_limits_a_run(tmp_path):
    done = limited(tmp_path, ENDLESS, "run", "-i", "x.npy", "--timeout", "0.05")
    assert (done.returncode, "cancelled" in done.stderr) == (2, True)
    large = "g (float x) => (float y) <int64[1] s = {1000000}> { y = Expand(x, s) }"
    done = limited(tmp_path, large, "run", "-i", "x.npy", "--memory-limit", "3")
    assert (done.returncode, "needs 4000000 bytes" in done.stderr) == (3, True)


def test_python_limits_a_run(device):
    plan = tandem.Model.from_bytes(files.parsed(ENDLESS).SerializeToString()).compile(device)
    with pytest.raises(TimeoutError, match="cancelled"):
        plan.run(np.float32(1), timeout=0.05)
    x = np.ones(1000, np.float32)
    plan = tandem.Model.trace(tandem.relu, x).compile(device)
    with pytest.raises(MemoryError, match="needs 4000 bytes"):
        plan.run(x, memory_limit=3999)
    with pytest.raises(ValueError, match="above 0"):
        plan.run_into(x, x.copy(), timeout=0)
    assert plan.run(x, memory_limit=4000, timeout=1000)[0].shape == (1000,)


def test_a_trace_cannot_unroll_an_endless_loop():
    endless = ENDLESS.replace("Equal(w, w)", "Identity(c)")
    model = tandem.Model.from_bytes(files.parsed(endless).SerializeToString())
    with pytest.raises(
        tandem.UnsupportedError, match="with its loops unrolled, the model has over"
    ):
        tandem.Model.trace(model, np.float32(1))


@pytest.mark.parametrize(
    "body",
    [
        """n = Size(x) r = Range(one, n, one) a = Cast <to = 1> (r)
        b = Einsum <equation = "i,j->ij"> (a, a) y = ReduceSum(b)""",
        f"""k, y = Loop("", yes, x) <{BODY[:-1]}, float r) {{
            d = Identity(c) w = Identity(v) r = Neg(v) }}>""",
    ],
    ids=["folded constants", "a loop's outputs"],
)
def test_the_memory_limit_counts_what_a_run_causes(device, body):
    graph = f"g (float[n] x) => (float[] y) <bool yes = {{1}}, int64 one = {{1}}> {{ {body} }}"
    plan = tandem.Model.from_bytes(files.parsed(graph).SerializeToString()).compile(device)
    with pytest.raises(MemoryError, match="its limit is 1000000"):
        plan.run(np.ones(3000, np.float32), memory_limit=1_000_000)


def test_a_signal_ends_an_endless_loop(device):
    plan = tandem.Model.from_bytes(files.parsed(ENDLESS).SerializeToString()).compile(device)
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            plan.run(np.float32(1))
    finally:
        signal.signal(signal.SIGALRM, earlier)
    assert np.isnan(plan.run(np.float32("nan"))[0].item())
