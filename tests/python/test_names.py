"""Inputs, outputs and metadata by name."""

import pickle

import files
import numpy as np
import onnx
import pytest
import tandem

A, B = np.float32([5, 7]), np.float32([1, 4])
GRAPH = (
    "g (float[n] a, float[n] b) => (float[n] sum, float[n] gap) {sum = Add(a, b) gap = Sub(a, b)}"
)


@pytest.fixture
def plan():
    return tandem.Model.from_bytes(files.parsed(GRAPH).SerializeToString()).compile("cpu")


def test_outputs_are_a_list_with_names(plan):
    outputs = plan.run({"b": B, "a": A})
    assert isinstance(outputs, list) and outputs["gap"] is outputs[-1] and "sum" in outputs
    for same in outputs, pickle.loads(pickle.dumps(outputs)):
        assert {k: v.tolist() for k, v in dict(same).items()} == {"sum": [6, 11], "gap": [4, 3]}
    assert plan.run(outputs)["sum"].tolist() == [10, 14]
    with pytest.raises(KeyError, match="it gives sum, gap"):
        outputs["a"]


def test_shapes_and_targets_by_name(plan):
    assert plan.prepare({"b": (3,), "a": [3]}).steps
    total, gap = np.empty(2, "f"), np.empty(2, "f")
    plan.run_into({"b": B, "a": A}, {"gap": gap, "sum": total})
    assert (total.tolist(), gap.tolist()) == ([6, 11], [4, 3])
    with pytest.raises(ValueError, match='no input "c"; it has a, b'):
        plan.prepare({"c": (3,)})
    with pytest.raises(ValueError, match="nothing is given for the output sum"):
        plan.run_into([A, B], {"gap": gap})


def test_a_dict_names_a_traces_inputs():
    model = tandem.Model.trace(lambda x, y: x - y, {"y": A, "x": A})
    for same in model, pickle.loads(pickle.dumps(model)):
        assert same.compile("cpu").run(x=A, y=B)[0].tolist() == [4, 3]


def test_metadata():
    model = files.parsed(GRAPH)
    assert tandem.Model.from_bytes(model.SerializeToString()).metadata == {}
    entries = {"names": "{0: '猫'}", "stride": "32", "empty": ""}
    onnx.helper.set_model_props(model, entries)
    assert tandem.Model.from_bytes(model.SerializeToString()).metadata == entries
