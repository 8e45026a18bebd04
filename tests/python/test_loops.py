"""Loops, branches and stages: their results, and that their cost does not follow their count."""

import files
import numpy as np
import onnxruntime
import pytest
import tandem
from graphs import f32, i64, normal, plan_of

BODY = "body = b (int64 i, bool c, float[] v) => (bool d, float[] w, float[] r)"
CONSTANTS = "<bool yes = {1}, int64 one = {1}, int64[1] zero = {0}, float limit = {90}>"

LOOPS = {
    "a count": f"""y, z = Loop(n, "", x) <{BODY} {{
        d = Identity(c) t = Tanh(v) w = Add(t, x) r = Neg(w) }}>""",
    "a condition": f"""y, z = Loop("", yes, x) <{BODY} {{ a = Abs(v) k = Cast <to = 1> (one)
        w = Add(a, k) r = ReduceMax <keepdims = 0> (w) d = Less(r, limit) }}>""",
    "its counter": f"""y, z = Loop(n, yes, x) <{BODY} {{ d = Identity(c)
        f = Cast <to = 1> (i) r = Gather(x, i) s = Sin(f) w = Add(v, s) }}>""",
    "a slice at its counter": f"""y, z = Loop(n, yes, x) <{BODY} {{ d = Identity(c)
        a = Unsqueeze(i, zero) e = Add(a, one) r = Slice(x, a, e, zero) w = Add(v, r) }}>""",
    "a range from its counter": f"""y, z = Loop(n, yes, x) <{BODY} {{ d = Identity(c)
        e = Add(i, one) a = Range(i, e, one) r = Gather(x, a) w = Max(v, r) }}>""",
    "a branch": f"""y, z = Loop(n, yes, x) <{BODY} {{ d = Identity(c)
        r = Gather(x, i) m = ReduceSum(r) k = Sub(m, m) up = Greater(m, k)
        w = If(up) <then_branch = t () => (float[] p) {{ p = Add(v, r) }},
                    else_branch = e () => (float[] q) {{ q = Neg(v) }}> }}>""",
    "a loop": f"""y, z = Loop(n, yes, x) <{BODY} {{ d = Identity(c) r = Gather(x, i)
        w = Loop(i, yes, v) <body = inner (int64 j, bool e, float[] p) => (bool f, float[] q) {{
            f = Identity(e) s = Add(p, r) q = Sin(s) }}> }}>""",
    "a value that only grows": f"""y, z = Loop(n, yes, x) <{BODY} {{ d = Identity(c)
        a = Unsqueeze(i, zero) r = Gather(x, a) w = Concat <axis = 0> (v, r) }}>""",
    "a scan": """y, z = Scan(x, x) <num_scan_inputs = 1, scan_input_directions = [1],
        scan_output_axes = [1], body = b (float[] v, float[] row) => (float[] w, float[] r) {
        w = Add(v, row) r = Abs(row) }>""",
}
GROWING = f"""y, z = Loop(n, yes, x) <{BODY} {{ d = Identity(c) r = ReduceMean(v)
    row = Gather(x, zero) w = Concat <axis = 0> (v, row) }}>"""


def model_with(nodes):
    signature = "(float[rows, 4] x, int64 n) => (float[] y, float[] z)"
    return files.parsed(f"g {signature} {CONSTANTS} {{ {nodes} }}")


def agree(model, plan, feeds):
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    for actual, wanted in zip(plan.run(feeds), expected, strict=True):
        np.testing.assert_allclose(actual.numpy(), wanted, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "nodes", [*LOOPS.values(), GROWING], ids=[*LOOPS, "a growing value that is read"]
)
def test_a_loop_agrees_with_onnx_runtime(device, nodes):
    model = model_with(nodes)
    plan = plan_of(model, device)
    for seed, count in enumerate([1, 70, 3, 70]):
        agree(model, plan, {"x": normal(70, 4, seed=seed), "n": i64(count)})


@pytest.mark.parametrize("name", [name for name in LOOPS if name != "a loop"])
def test_a_body_is_compiled_once(name):
    plan = plan_of(model_with(LOOPS[name]), "cpu")
    steps = plan.describe(normal(500, 4), i64(500)).steps
    assert len(steps) < 30
    assert max(step.runs for step in steps) > 80


def test_launches_count_every_pass():
    plan = plan_of(model_with(LOOPS["a count"]), "cpu")
    few, many = (plan.describe(normal(2, 4), i64(count)).launches for count in (10, 1010))
    assert many - few == 2000


def test_a_loop_may_be_very_long():
    nodes = f"""y, z = Loop(n, "", x) <{BODY} {{
        d = Identity(c) r = Cast <to = 1> (i) w = Max(v, r) }}>"""
    last, counters = plan_of(model_with(nodes), "cpu").run(normal(1, 4), i64(250_000))
    assert last.numpy().tolist() == [[249_999] * 4]
    np.testing.assert_array_equal(counters.numpy(), np.arange(250_000))


def test_a_loop_may_have_no_pass_on_some_runs(device):
    plan = plan_of(model_with(LOOPS["a count"]), device)
    x = normal(3, 4)
    for count in (2, 0, -1):
        last, rows = plan.run(x, i64(count))
        assert rows.shape == (max(count, 0), 3, 4)
        assert (count <= 0) == np.array_equal(last.numpy(), x)


def test_an_error_in_a_later_pass_names_its_node_and_spoils_nothing(device):
    model = model_with(LOOPS["its counter"])
    plan = plan_of(model, device)
    for _ in range(2):
        with pytest.raises(tandem.InvalidArgumentError, match='node "r": index 5 is out of range'):
            plan.run(normal(5, 4), i64(6))
    agree(model, plan, {"x": normal(5, 4), "n": i64(5)})


def test_the_check_has_each_step_of_a_body_once(device):
    plan = plan_of(model_with(LOOPS["a branch"]), device)
    report = tandem.check(plan, [normal(40, 4), i64(40)])
    names = [step.name for step in report.steps]
    assert report.passed
    assert (names.count("p"), names.count("q")) == (1, 1)


def test_stages_are_linked_by_the_counts_that_chose_them(device):
    nodes = """a = Relu(x) b = NonZero(a) c = Transpose(b) y = GatherND(x, c)
        d = Floor(y) e = NonZero(d) z = Gather(y, e)"""
    model = model_with(nodes)
    plan = plan_of(model, device)
    for values in ([1, 0.5, -1, 2], [3, 4, -1, 0.25], [0.5, 0.5, 1, -1], [-1] * 4, [1, 0.5, -1, 2]):
        agree(model, plan, {"x": f32([values]), "n": i64(0)})


@pytest.mark.parametrize("axis", [0, 1])
def test_indices_that_are_broadcast_along_rows(device, axis):
    graph = f"""g (float[3, 3, 4] x, int64[3, 2, 1] i) => (float[] y, float[] z)
        <int64[3] s = {{3, 2, 4}}> {{ e = Expand(i, s) y = GatherElements <axis = {axis}> (x, e)
        z = ScatterElements <axis = {axis}, reduction = "add"> (x, e, y) }}"""
    model = files.parsed(graph)
    indices = i64([[[2], [-1]], [[0], [0]], [[2], [1]]])
    agree(model, plan_of(model, device), {"x": normal(3, 3, 4), "i": indices})


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_a_slice_may_start_where_the_data_say(device, step):
    graph = f"""g (float[n] x, int64[1] a, int64[1] b) => (float[] y)
        <int64[1] zero = {{0}}, int64[1] step = {{{step}}}> {{ y = Slice(x, a, b, zero, step) }}"""
    plan, x = plan_of(files.parsed(graph), device), normal(7)
    for start in (-7, -2, 0, 3, 7, 2**63 - 1):
        for end in (-(2**63), -8, -1, 0, 4, 99):
            actual = plan.run(x, i64([start]), i64([end]))[0].numpy()
            np.testing.assert_array_equal(actual, x[start:end:step], strict=True)
