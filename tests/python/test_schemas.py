"""Every attribute and input in onnx.defs is read or listed as inert. No other is taken."""

import collections
import functools
import os
import re
from pathlib import Path

import files
import numpy as np
import onnx
import pytest
import tandem
from graphs import f32, i64, model_of, plan_of

NEWEST = onnx.defs.onnx_opset_version()
PAGE = (files.ROOT / "docs/operators.md").read_text()
SUPPORTED = re.search(r"\| `ai.onnx` \| (.*) \|", PAGE)[1].split(", ")
SCHEMAS = sorted(
    (
        schema
        for schema in onnx.defs.get_all_schemas_with_history()
        if schema.domain == ""
        and schema.name in SUPPORTED
        and (
            schema.since_version >= 6
            or schema.since_version == onnx.defs.get_schema(schema.name, 6).since_version
        )
    ),
    key=lambda schema: (schema.name, schema.since_version),
)

# Nodes for the operators and versions that no test of ONNX's fits.
IMAGE = {"x": np.ones((1, 2, 4, 4), np.float32)}
OWN_EXAMPLES = [
    ("y = GlobalLpPool(x)", IMAGE),
    ("y = MaxRoiPool <pooled_shape = [2, 2]> (x, r)", {**IMAGE, "r": f32([[0, 0, 0, 3, 3]])}),
    ("y = Upsample <height_scale = 2.0, width_scale = 2.0> (x)", IMAGE),
    ("y = Upsample <scales = [1.0, 1.0, 2.0, 2.0]> (x)", IMAGE),
    ("y = Resize(x, s)", {**IMAGE, "s": f32([1, 1, 2, 2])}),
    ("y = Slice <starts = [0], ends = [1], axes = [1]> (x)", IMAGE),
    ("y = Squeeze(x)", IMAGE),
    ("y = Unsqueeze <axes = [0]> (x)", IMAGE),
    ("y, i = TopK <k = 1> (x)", IMAGE),
    ("y = DepthToSpace <blocksize = 1> (x)", IMAGE),
    ("y = RoiAlign(x, r, b)", {**IMAGE, "r": f32([[0, 0, 3, 3]]), "b": i64([0])}),
    (
        """y = Loop(n, "", x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {
            d = Identity(c) w = Neg(v) }>""",
        {**IMAGE, "n": i64(2)},
    ),
    *((f"y = Reduce{kind}(x)", IMAGE) for kind in ("L1", "L2", "LogSum", "LogSumExp", "SumSquare")),
    ("y = Multinomial(x)", {"x": f32([[0, 0]])}),
    *((f"y = Random{kind} <shape = [2]> ()", IMAGE) for kind in ("Normal", "Uniform")),
    *((f"y = Random{kind}Like(x)", IMAGE) for kind in ("Normal", "Uniform")),
    ("y = Optional(x)", IMAGE),
    ("y = OptionalHasElement(x)", IMAGE),
    ("s = SequenceEmpty() y = SequenceLength(s)", IMAGE),
    ("s = SequenceConstruct(x) y = SequenceLength(s)", IMAGE),
    # The first node is the one under test. They are put in order as they load.
    *(
        (f"{nodes} s = SequenceConstruct(x)", {**IMAGE, "i": i64(0)})
        for nodes in (
            "y = SequenceLength(s)",
            "y = SequenceAt(s, i)",
            "y = ConcatFromSequence <axis = 0> (s)",
            "t = SequenceErase(s) y = SequenceLength(t)",
            "t = SequenceInsert(s, x) y = SequenceLength(t)",
            """t = SequenceMap(s) <body = b (float[] v) => (float[] w) { w = Neg(v) }>
            y = SequenceLength(t)""",
        )
    ),
]


@functools.cache
def examples():
    """Each operator's models of one node, with their inputs."""
    if "TANDEM_NODE_TESTS" not in os.environ:
        pytest.skip("TANDEM_NODE_TESTS is not set")
    found = collections.defaultdict(list)
    for folder in sorted(Path(os.environ["TANDEM_NODE_TESTS"]).glob("*/test_*")):
        model = onnx.load(folder / "model.onnx")
        tensors = sorted(folder.glob("test_data_set_0/input_*.pb"))
        if len(model.graph.node) == 1 and "training" not in folder.name:
            found[model.graph.node[0].op_type].append((model, tensors))
    for body, inputs in OWN_EXAMPLES:
        model = model_of(body, inputs)
        found[model.graph.node[0].op_type].append((model, list(inputs.values())))
    return found


def fits(node, schema):
    names = {attribute.name for attribute in node.attribute}
    required = {name for name, attribute in schema.attributes.items() if attribute.required}
    return (
        required <= names <= set(schema.attributes)
        and schema.min_input <= len(node.input) <= schema.max_input
    )


def error_of(model, inputs):
    try:
        arrays = [tandem.load_tensor(x) if isinstance(x, Path) else x for x in inputs]
        plan_of(model, "cpu").run(*arrays)
    except tandem.Error as error:
        return str(error)
    return ""


def nodes_of(schema):
    """The examples that run in this version of the operator."""
    for example, inputs in examples()[schema.name]:
        if fits(example.graph.node[0], schema):
            model = onnx.ModelProto.FromString(example.SerializeToString())
            model.opset_import[0].version = max(schema.since_version, 6)
            error = error_of(model, inputs)
            assert "is not supported with" not in error
            if not error:
                yield model, inputs


def some_value(attribute):
    """Its default, or else a value of its type, which need not suit the node."""
    if attribute.default_value.name:
        return attribute.default_value
    kinds = onnx.AttributeProto
    values = {kinds.INT: 1, kinds.FLOAT: 1.0, kinds.STRING: "x", kinds.STRINGS: ["x"]}
    values |= {
        kinds.INTS: [1],
        kinds.FLOATS: [1.0],
        kinds.TYPE_PROTO: onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None),
        kinds.TENSOR: onnx.numpy_helper.from_array(f32([1])),
    }
    return onnx.helper.make_attribute(attribute.name, values[int(attribute.type)])


def changed(model, attribute=None, inputs=()):
    model = onnx.ModelProto.FromString(model.SerializeToString())
    model.graph.node[0].attribute.extend([attribute] if attribute else [])
    model.graph.node[0].input.extend(inputs)
    return model


@pytest.mark.parametrize("schema", SCHEMAS, ids=lambda s: f"{s.name}-{s.since_version}")
def test_a_schema(schema):
    nodes = list(nodes_of(schema))
    assert nodes, "there is no example to test it with"
    for model, inputs in nodes:
        given = {attribute.name for attribute in model.graph.node[0].attribute}
        # A Constant has just one of its attributes.
        for name in set(schema.attributes) - given if schema.name != "Constant" else ():
            error = error_of(changed(model, some_value(schema.attributes[name])), inputs)
            assert "is not supported with" not in error

    model, inputs = nodes[-1]
    novel = onnx.helper.make_attribute("novel", 1)
    assert "is not supported with the attribute novel" in error_of(changed(model, novel), inputs)
    if 0 < schema.max_input < 100:
        first, count = model.graph.input[0].name, len(model.graph.node[0].input)
        for place in range(count, schema.max_input):
            error = error_of(changed(model, inputs=[""] * (place - count) + [first]), inputs)
            assert "is not supported with" not in error or schema.name == "LinearAttention"
        extra = [""] * (schema.max_input + 5 - count) + [first]
        error = error_of(changed(model, inputs=extra), inputs)
        assert f'is not supported with input {schema.max_input + 5}, "{first}"' in error


def test_the_newest_opset_is_the_onnx_packages():
    x = {"x": f32([1])}
    assert error_of(model_of("y = Relu(x)", x, NEWEST), x.values()) == ""
    assert f"opsets 6 to {NEWEST}" in error_of(model_of("y = Relu(x)", x, NEWEST + 1), x.values())
