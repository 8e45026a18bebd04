"""Sequences and optionals: as a model's inputs and outputs, and through loops."""

import files
import numpy as np
import pytest
import tandem
from graphs import i64, normal, plan_of

PORTS = """g (seq(float[n]) s, optional(float[2]) o) => (seq(float[n]) t, optional(float[2]) p) {
    has = OptionalHasElement(o)
    t = If(has) <
        then_branch = a () => (seq(float[n]) u) {
            e = OptionalGetElement(o) u = SequenceInsert(s, e) },
        else_branch = b () => (seq(float[n]) v) { v = SequenceErase(s) }>
    p = Identity(o) }"""


def lists(tensors):
    return [tensor.numpy().tolist() for tensor in tensors]


def test_a_sequence_is_a_list_and_an_optional_may_be_none(device):
    plan = plan_of(files.parsed(PORTS), device)
    a, b, c = normal(3), normal(1), normal(2)
    longer, same = plan.run([a, b], c)
    assert lists([*longer, same]) == [x.tolist() for x in (a, b, c, c)]
    shorter, nothing = plan.run({"s": [a, b], "o": None})
    assert (lists(shorter), nothing) == ([a.tolist()], None)
    assert lists(plan.run([], o=c)[0]) == [c.tolist()]
    assert [(v.is_sequence, v.is_optional) for v in plan.model.inputs] == [(1, 0), (0, 1)]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((normal(2), None), '"s" must be sequence of f32.n., not a tensor'),
        ((None, None), '"s" must be sequence of f32.n., not left out'),
        (([i64([1])], None), r"not i64\[1\]"),
        (([], normal(3)), r'"o" must be optional f32\[2\], not f32\[3\]'),
        (([], None), 'node "v": position -1 is out of range for a sequence of 0'),
    ],
)
def test_a_wrong_value_is_named(inputs, message):
    with pytest.raises(tandem.InvalidArgumentError, match=message):
        plan_of(files.parsed(PORTS), "cpu").run(*inputs)


def test_calls_that_take_only_tensors_say_so():
    plan = plan_of(files.parsed(PORTS), "cpu")
    with pytest.raises(tandem.UnsupportedError, match="sequences or optionals"):
        plan.prepare([(2,), (2,)])


def appending(first):
    return files.parsed(f"""g (float[n, 2] x, int64 count) => (float[] y) <int64 zero = {{0}}> {{
        s = SequenceConstruct(x)
        t = Loop(count, "", s) <
            body = b (int64 i, bool c, seq(float[]) u) => (bool d, seq(float[]) v) {{
            d = Identity(c) f = Cast <to = 1> (i) r = Add(x, f) v = SequenceInsert(u, r{first}) }}>
        y = ConcatFromSequence <axis = 0> (t) }}""")


def test_a_loop_that_appends_to_a_list_is_compiled_once(device):
    plan, x = plan_of(appending(""), device), normal(1, 2)
    for count in (300, 0, 2):
        expected = np.concatenate([x, *(x + np.float32(i) for i in range(count))])
        np.testing.assert_array_equal(plan.run(x, i64(count))[0].numpy(), expected)
    assert len(plan.describe(x, i64(300)).steps) < 10


def test_a_loop_may_change_a_list_in_other_ways(device):
    x = normal(1, 2)
    expected = np.concatenate([*(x + np.float32(i) for i in range(8, -1, -1)), x])
    np.testing.assert_array_equal(
        plan_of(appending(", zero"), device).run(x, i64(9))[0].numpy(), expected
    )
