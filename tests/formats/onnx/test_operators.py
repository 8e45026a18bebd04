"""What the node tests leave out, against ONNX Runtime: old opsets, functions, control flow."""

# The cases are one to a line.
# ruff: noqa: E501

import numpy as np
import onnx
import pytest
import runner

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def ints(*values, dtype=np.int64):
    return np.array(values, dtype)


def bytes_of(*shape, dtype=np.uint8):
    return RANDOM.integers(0, 256, shape).astype(dtype)


def scalar(value, dtype=np.float32):
    return np.array(value, dtype)


def declaration(name, arrays):
    """An extent is left open unless all the arrays have it."""
    number = onnx.helper.np_dtype_to_tensor_dtype(arrays[0].dtype)
    axes = zip(*(array.shape for array in arrays), strict=True)
    extents = [str(axis[0]) if len(set(axis)) == 1 else "?" for axis in axes]
    shape = f"[{','.join(extents)}]" if extents else ""
    return f"{onnx.TensorProto.DataType.Name(number).lower()}{shape} {name}"


def model_of(opset, body, *sets, outputs="y", functions=""):
    """The inputs are named a, b, c, ... An output is f32 unless its type is written before it."""
    declared = ", ".join(map(declaration, "abcdefghij", zip(*sets, strict=True)))
    results = ", ".join(
        "{}[] {}".format(*(output.split() if " " in output else ("float", output)))
        for output in outputs.split(", ")
    )
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "own": 1]>'
    return onnx.parser.parse_model(f"{header} g ({declared}) => ({results}) {{{body}}} {functions}")


def case(name, opset, body, *inputs, more=(), **options):
    """`more` has other sets of inputs for the same plan."""
    return pytest.param(model_of(opset, body, inputs, *more, **options), [inputs, *more], id=name)


IMAGE = floats(2, 4, 6, 7)
BOXES = np.array([[0, 0, 6, 5], [1.5, 0.2, 3.1, 4.7], [-3, 2, 9, 2.2], [4, 4, 4, 4]], np.float32)
LENGTHS = ints(5, 2, 4, dtype=np.int32)

FUNCTIONS = """
<domain: "own", opset_import: ["": 11, "own": 1]>
Outer <slope, axis: int = 0> (x, extra) => (y) {
    leaked = own.Inner <alpha: float = @slope> (x)
    clipped = Clip(leaked, extra)
    y = Softmax <axis: int = @axis> (clipped)
}
<domain: "own", opset_import: ["": 11]>
Inner <alpha> (x) => (y) { y = LeakyRelu <alpha: float = @alpha> (x) }
"""

BRANCHES = """
    total = ReduceSum <keepdims = 0> (a)
    zero = Constant <value_float = 0.0> ()
    positive = Greater(total, zero)
    later = Exp(a)
    chosen = If(positive) <
        then_branch = t () => (float[] r) { r = Mul(a, total) },
        else_branch = e () => (float[] r) { r = Concat <axis = 0> (a, later) }>
    y = Neg(chosen)
"""

DOUBLING = """
    going = Constant <value = bool {1}> ()
    y, z = Loop(b, going, a) <body = l (int64 i, bool c, float[2] x) => (bool k, float[2] n, float s) {
        n = Add(x, x)
        top = ReduceMax <keepdims = 0> (n)
        limit = Constant <value_float = 100.0> ()
        k = Less(top, limit)
        pass = Cast <to = 1> (i)
        s = Add(pass, top)
    }>
"""

SCAN = """
    y, z = Scan(a, b) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                       scan_output_axes = [-1], scan_output_directions = [1],
        body = s (float[2] total, float[2] x) => (float[2] n, float[2] o) {
            n = Add(total, x)
            o = Mul(n, a)
        }>
"""


def recurrent(name, kind, gates, attributes, outputs):
    weights = [floats(2, gates * 4, 6) / 2, floats(2, gates * 4, 4) / 2, floats(2, gates * 8)]
    state = [floats(2, 3, 4)] + ([floats(2, 3, 4), floats(2, 12)] if kind == "LSTM" else [])
    inputs = [floats(5, 3, 6), *weights, LENGTHS, *state]
    arguments = ", ".join("abcdefgh"[: len(inputs)])
    attributes = f'hidden_size = 4, direction = "bidirectional", {attributes}'
    return case(
        name, 14, f"{outputs} = {kind} <{attributes}> ({arguments})", *inputs, outputs=outputs
    )


def resizing(mode, coordinates, extra=""):
    attributes = f'mode = "{mode}", coordinate_transformation_mode = "{coordinates}"{extra}'
    body = f"y = Resize <{attributes}> (a, , , b)"
    return case(
        f"resize-{mode}-{coordinates}",
        19,
        body,
        IMAGE,
        ints(2, 4, 13, 3),
        more=[(IMAGE, ints(2, 4, 4, 10))],
    )


QUANTIZED = [bytes_of(2, 4, 6, 7), scalar(0.03), scalar(120, np.uint8)]

# fmt: off
CASES = [
    case("functions", 11, "t = own.Outer <slope = 0.3> (a)\ny = own.Outer <axis = 2> (t, b)", floats(2, 3, 4), scalar(0.04), functions=FUNCTIONS),
    case("if", 18, BRANCHES, np.ones(3, np.float32), more=[(-np.ones(3, np.float32),), (np.ones(5, np.float32),)]),
    case("loop", 18, DOUBLING, ints(1, 2, dtype=np.float32), scalar(50, np.int64), outputs="y, z",
         more=[(ints(30, 2, dtype=np.float32), scalar(50, np.int64)), (floats(2), scalar(2, np.int64)), (floats(2), scalar(0, np.int64))]),
    case("scan", 16, SCAN, floats(2), floats(2, 5), outputs="y, z"),
    recurrent("lstm", "LSTM", 4, "clip = 1.5", "y, h1, c1"),
    recurrent("lstm-coupled", "LSTM", 4, "input_forget = 1", "y, h1, c1"),
    recurrent("gru", "GRU", 3, "linear_before_reset = 0", "y, h1"),
    recurrent("gru-linear", "GRU", 3, "linear_before_reset = 1", "y, h1"),
    recurrent("rnn", "RNN", 1, 'activations = ["LeakyRelu", "Elu"], activation_alpha = [0.2, 0.7], activation_beta = [0.0, 0.0]', "y, h1"),
    case("upsample-7", 7, 'y = Upsample <mode = "linear", scales = [1.0, 1.0, 2.0, 1.5]> (a)', IMAGE),
    case("resize-10", 10, "y = Resize(a, b)", IMAGE, ints(1, 1, 0.6, 0.5, dtype=np.float32), more=[(IMAGE, ints(1, 1, 1.7, 3, dtype=np.float32))]),
    *(resizing(mode, coordinates) for mode in ("nearest", "linear", "cubic") for coordinates in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")),
    resizing("cubic", "half_pixel_symmetric", ", antialias = 1"),
    case("top-k-1", 9, "y, z = TopK <k = 3, axis = 1> (a)", IMAGE, outputs="y, int64 z"),
    case("slice-1", 9, "y = Slice <starts = [1, -3], ends = [1000, -1], axes = [3, 1]> (a)", IMAGE),
    case("pad-2", 10, "y = Pad <pads = [0, 0, 1, 2, 0, 0, 3, -1], value = 1.5> (a)", IMAGE),
    case("hardmax-11", 11, "y = Hardmax <axis = 2> (a)", IMAGE),
    case("batch-norm-7", 7, "v = Abs(c)\ny = BatchNormalization <spatial = 0> (a, b, c, b, v)", IMAGE, floats(4, 6, 7), floats(4, 6, 7)),
    case("batch-statistics-9", 9, "y, m, v, s, t = BatchNormalization <momentum = 0.7> (a, b, c, c, b)", IMAGE, floats(4), floats(4), outputs="y, m, v, s, t"),
    case("standardised-weights", 15, "s, m, v = BatchNormalization <training_mode = 1> (b, c, d, e, f)\nshape = Constant <value_ints = [5, 4, 3, 3]> ()\nw = Reshape(s, shape)\ny = Conv(a, w)", IMAGE, floats(1, 5, 36), *floats(4, 5)),
    case("group-norm-21", 21, "y = GroupNormalization <num_groups = 2> (a, b, c)", IMAGE, floats(4), floats(4)),
    case("lrn", 13, "y = LRN <size = 3, alpha = 0.5> (a)", IMAGE),
    case("global-lp-pool", 17, "y = GlobalLpPool <p = 3> (a)", IMAGE),
    case("conv-3d", 17, "y = Conv <group = 2, strides = [2, 1, 2], pads = [1, 0, 1, 2, 1, 0], dilations = [2, 1, 1]> (a, b, c)", floats(2, 4, 7, 5, 6), floats(6, 2, 3, 2, 3), floats(6)),
    case("conv-transpose", 17, "y = ConvTranspose <group = 2, strides = [3, 2], pads = [1, 0, 2, 1], dilations = [2, 1], output_padding = [2, 1]> (a, b, c)", IMAGE, floats(4, 3, 3, 4), floats(6)),
    case("conv-transpose-gaps", 17, "y = ConvTranspose <strides = [4, 3]> (a, b)", IMAGE, floats(4, 3, 2, 1)),
    case("conv-transpose-same", 17, 'y = ConvTranspose <strides = [2, 2, 1], auto_pad = "SAME_LOWER"> (a, b)', floats(1, 2, 3, 4, 3), floats(2, 3, 3, 4, 2)),
    case("max-pool-indices", 17, "y, z = MaxPool <kernel_shape = [3, 2], strides = [2, 2], pads = [1, 1, 1, 0], ceil_mode = 1> (a)", IMAGE, outputs="y, int64 z"),
    case("roi-align-10", 10, "y = RoiAlign <output_height = 2, output_width = 3> (a, b, c)", IMAGE, BOXES, ints(0, 1, 1, 0), more=[(IMAGE, BOXES[:0], ints())]),
    case("roi-align-max", 16, 'y = RoiAlign <mode = "max", output_height = 2, output_width = 2, spatial_scale = 0.9> (a, b, c)', IMAGE, BOXES, ints(1, 1, 0, 0)),
    case("max-roi-pool", 17, "y = MaxRoiPool <pooled_shape = [2, 3]> (a, b)", IMAGE, np.insert(BOXES, 0, [0, 1, 1, 0], axis=1)),
    *(case(f"grid-sample-{mode}-{border}-{corners}", 20, f'y = GridSample <mode = "{mode}", padding_mode = "{border}", align_corners = {corners}> (a, b)', IMAGE, floats(2, 5, 3, 2) * 1.5)
      for mode in ("nearest", "linear", "cubic") for border in ("zeros", "border", "reflection") for corners in (0, 1)),
    *(case(f"einsum-{equation}", 17, f'y = Einsum <equation = "{equation}"> ({", ".join("abc"[:len(shapes)])})', *(floats(*shape) for shape in shapes))
      for equation, shapes in [("bhqd,bhkd->bqhk", [(2, 3, 4, 5), (2, 3, 6, 5)]), ("ij,jk,kl", [(2, 3), (3, 4), (4, 5)]), ("i...j,...j->...i", [(2, 1, 3, 4), (5, 3, 4)]), ("iji,k->kj", [(3, 2, 3), (4,)])]),
    case("gather-nd-batched", 13, "y = GatherND <batch_dims = 1> (a, b)", IMAGE, RANDOM.integers(-4, 4, (2, 5, 2))),
    case("scatter-nd-sums", 18, 'y = ScatterND <reduction = "add"> (a, b, c)', floats(3, 2, 5), RANDOM.integers(-2, 2, (9, 2)), floats(9, 5)),
    case("unique-rows", 17, "y, i, j, n = Unique <axis = 1, sorted = 0> (a)", np.round(floats(2, 30) / 2) + 3, outputs="y, int64 i, int64 j, int64 n"),
    case("determinant", 17, "y = Det(a)", floats(3, 5, 5)),
    case("qlinear-conv", 17, "y = QLinearConv <pads = [1, 1, 1, 1], group = 2> (a, b, c, d, e, f, g, c, h)", *QUANTIZED, bytes_of(6, 2, 3, 3), np.abs(floats(6)) / 99, np.full(6, 131, np.uint8), scalar(0.21), ints(5, -900, 70, 0, 4000, 1, dtype=np.int32), outputs="uint8 y"),
    case("qlinear-add", 17, "y = com.microsoft.QLinearAdd(a, b, c, d, e, c, f, c)", *QUANTIZED, bytes_of(7), scalar(0.0173), scalar(0.0419), outputs="uint8 y"),
    case("qlinear-mul", 17, "y = com.microsoft.QLinearMul(a, b, c, d, e, c, f, c)", *QUANTIZED, bytes_of(7), scalar(0.0173), scalar(0.0419), outputs="uint8 y"),
    case("qlinear-sigmoid", 17, "y = com.microsoft.QLinearSigmoid(a, b, c, d, c)", *QUANTIZED, scalar(0.0079), outputs="uint8 y"),
    case("qlinear-leaky-relu", 17, "y = com.microsoft.QLinearLeakyRelu <alpha = 0.3> (a, b, c, d, c)", *QUANTIZED, scalar(0.0271), outputs="uint8 y"),
    case("qlinear-softmax", 17, "y = com.microsoft.QLinearSoftmax <axis = 1, opset = 13> (a, b, c, d, e)", *QUANTIZED, scalar(1 / 256), scalar(0, np.uint8), outputs="uint8 y"),
    case("qlinear-concat", 17, "y = com.microsoft.QLinearConcat <axis = 1> (b, c, a, b, c, a, d, c)", *QUANTIZED, scalar(0.0173), outputs="uint8 y"),
    case("qlinear-where", 17, "y = com.microsoft.QLinearWhere(e, a, b, c, a, d, c, b, c)", *QUANTIZED, scalar(0.0173), IMAGE > 0, outputs="uint8 y"),
    case("qlinear-average", 17, "y = com.microsoft.QLinearAveragePool <kernel_shape = [3, 3]> (a, b, c, d, c)\nz = com.microsoft.QLinearGlobalAveragePool(a, b, c, d, c)", *QUANTIZED, scalar(0.0173), outputs="uint8 y, uint8 z"),
    case("qgemm", 17, "y = com.microsoft.QGemm <transB = 1, alpha = 0.5> (a, b, c, d, e, f, g)", bytes_of(3, 9), *QUANTIZED[1:], bytes_of(4, 9), np.abs(floats(4)), bytes_of(4), ints(5, -900, 70, 0, dtype=np.int32)),
    case("dynamic-matmul", 17, "y = com.microsoft.DynamicQuantizeMatMul(a, b, c, d, e)", floats(2, 3, 9), bytes_of(9, 4), *QUANTIZED[1:], floats(4)),
    case("integers-to-float", 17, "y = com.microsoft.MatMulIntegerToFloat(a, b, c, c, d, d, e)", bytes_of(3, 9), bytes_of(9, 4), *QUANTIZED[1:], floats(4)),
]
# fmt: on


@pytest.mark.parametrize("device", runner.DEVICES)
@pytest.mark.parametrize(("model", "sets"), CASES)
def test_agrees_with_onnx_runtime(model, sets, device, tmp_path):
    onnx.save(model, tmp_path / "model.onnx")
    session = runner.session(tmp_path / "model.onnx")
    for inputs, actual in zip(
        sets, runner.tandem(tmp_path / "model.onnx", sets, device), strict=True
    ):
        for ours, theirs in zip(actual, runner.peer(session, inputs), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5, strict=True)


RECURSIVE = '<domain: "own", opset_import: ["own": 1]> Again (x) => (y) { y = own.Again(x) }'

# fmt: off
REFUSALS = [
    (model_of(17, "y = own.Again(a)", [IMAGE], functions=RECURSIVE), "nested over 64 deep"),
    (model_of(19, "y = Cast <to = 17> (a)", [IMAGE]), "float8e4m3fn is not supported"),
    (model_of(17, 'y = Einsum <equation = "ijk->ii"> (a)', [IMAGE]), "does not fit the shape"),
    (model_of(17, "y = ConvTranspose <strides = [0, 1]> (a, b)", [IMAGE, floats(4, 1, 1, 1)]), "strides cannot be 0"),
    (model_of(17, "s = ReduceSum <keepdims = 0> (a)\ny = BatchNormalization <training_mode = 1> (s, b, b, b, b)", [IMAGE, floats(4, 1, 1, 1)]), "at least one axis"),
    (model_of(17, "y = If(a) <then_branch = t () => (float[] r) { r = Abs(q) }>", [IMAGE]), '"q" is used but never defined'),
]
# fmt: on


@pytest.mark.parametrize(("model", "message"), REFUSALS)
def test_refusals_name_the_cause(model, message, tmp_path):
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(runner.Refused, match=message):
        runner.tandem(tmp_path / "model.onnx", [(IMAGE, floats(4, 1, 1, 1))], "cpu")
