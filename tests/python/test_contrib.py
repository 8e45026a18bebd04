"""The com.microsoft operators of language models, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
import tandem
from decoders import session_of
from graphs import plan_of
from onnx import helper

RANDOM = np.random.default_rng(0)
INT4 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
UINT4 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.UINT4)
i32, i64 = np.int32, np.int64


def real(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def codes(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def nibbles(dtype, *shape):
    return (RANDOM.integers(0, 16, shape) - 8 * (dtype == INT4)).astype(dtype)


def model_for(nodes, arrays, fed, outputs):
    """Input i is named "i", and is a constant unless it is fed."""
    feeds = {str(i): arrays[i] for i in fed}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    constants = [
        onnx.numpy_helper.from_array(np.asarray(x), str(i))
        for i, x in enumerate(arrays)
        if x is not None and i not in fed
    ]
    results = [onnx.ValueInfoProto(name=name) for name in outputs if name]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "g", inputs, results, constants)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def case(kind, *arrays, outputs="y", fed=(0,), valid=np.s_[:], **attributes):
    """`outputs` has a letter for each, or "-" for one that is left out."""
    names = [letter.strip("-") for letter in outputs]
    inputs = ["" if x is None else str(i) for i, x in enumerate(arrays)]
    domain = "" if kind.startswith("Simplified") else "com.microsoft"
    node = helper.make_node(kind, inputs, names, domain=domain, **attributes)
    return pytest.param(*model_for([node], arrays, fed, names), valid, id=kind)


def nbits(bits, block, k, zeros=None, m=3, more=(), **attributes):
    n, blocks = 37, -(-k // block)
    points = {None: None, "u8": codes(n, -(-blocks * bits // 8)), "f32": real(n, blocks)}[zeros]
    weights = codes(n, blocks, block * bits // 8), real(n, blocks), points
    sizes = {"K": k, "N": n, "bits": bits, "block_size": block}
    return case("MatMulNBits", real(2, m, k), *weights, *more, **sizes, **attributes)


def dequantized(dtype, zeros, axis=0):
    k, n = (70, 9) if axis == 0 else (9, 70)
    blocks = (3, n) if axis == 0 else (k, 3)
    arrays = [real(2, 70), nibbles(dtype, k, n), real(*blocks)] + [nibbles(dtype, *blocks)] * zeros
    names = [str(i) for i in range(1, len(arrays))]
    nodes = [helper.make_node("DequantizeLinear", names, ["w"], axis=axis, block_size=32)]
    nodes += [helper.make_node("Transpose" if axis else "Identity", ["w"], ["b"])] * axis
    nodes += [helper.make_node("MatMul", ["0", "b" if axis else "w"], ["y"])]
    return pytest.param(*model_for(nodes, arrays, [0], "y"), np.s_[:], id="DequantizeLinear")


def grouped(tokens, lengths, past, *more, packed=False, total=None, valid=np.s_[:], **attributes):
    batch = len(lengths)
    new = [real(batch, tokens, 16 * heads) for heads in ((8,) if packed else (4, 2, 2))]
    pasts = [real(batch, 2, past, 16), real(batch, 2, past, 16)]
    arrays = [*[*new, None, None][:3], *pasts, i32(lengths) - 1, i32(total or max(lengths)), *more]
    sizes = {"num_heads": 4, "kv_num_heads": 2}
    options = {"outputs": "ykv", "fed": (0, 3, 4, 5), "valid": valid}
    return case("GroupQueryAttention", *arrays, **options, **sizes, **attributes)


def attention(mask, *more, **attributes):
    arrays = real(2, 5, 8), real(8, 24), real(24), mask
    return case("Attention", *arrays, *more, num_heads=2, **attributes)


def multi_head(*more, keys=None, **attributes):
    keys = keys or (real(2, 6, 8), real(2, 6, 12))
    return case("MultiHeadAttention", real(2, 6, 8), *keys, *more, num_heads=2, **attributes)


TABLES = real(40, 8), real(40, 8)
IDS = i64([[0, -1, 3], [9, 2, 70]])
WORDS = i32([[1, 2, 3], [4, 0, 0]])
FLAGS = i32([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]])
NO_TABLES = None, None
CASES = [
    *(nbits(bits, 32, 96, zeros) for bits in (2, 4, 8) for zeros in (None, "u8")),
    *(nbits(4, block, 300, "f32", m=1) for block in (16, 64, 128, 256)),
    nbits(4, 32, 40, more=(None, real(37))),
    nbits(4, 16, 48, more=(i32(RANDOM.permutation(48) // 16),)),
    *(dequantized(dtype, zeros) for dtype in (INT4, UINT4) for zeros in (0, 1)),
    dequantized(INT4, 1, axis=1),
    *(
        case("MatMulBnb4", real(3, k), codes(5 * k // 2), real(-(-5 * k // 64)), K=k, N=5,
             block_size=64, quant_type=kind)
        for k, kind in ((128, 0), (96, 1), (22, 1))
    ),
    *(
        case("GatherBlockQuantized", codes(10, 12 * bits), IDS, real(10, 3), *zeros, fed=(1,),
             bits=bits, block_size=32)
        for bits in (2, 4, 8) for zeros in ([], [codes(10, -(-3 * bits // 8))])
    ),
    *(
        case("GatherBlockQuantized", nibbles(dtype, 10, 40), IDS, real(10, 3), *zeros, fed=(1,),
             block_size=16, gather_axis=axis)
        for dtype, axis in ((INT4, 0), (UINT4, 1)) for zeros in ([], [nibbles(dtype, 10, 3)])
    ),
    grouped(5, [5, 5], 0),
    grouped(1, [7, 7], 6, *TABLES, do_rotary=1, packed=True),
    grouped(1, [4, 7], 6, *TABLES, do_rotary=1, rotary_interleaved=1, valid=np.s_[:, :, :4]),
    grouped(3, [9], 6, *TABLES, i64([[20, 3, 9]]), do_rotary=1, scale=0.1, softcap=0.5),
    grouped(3, [3, 3], 0, *TABLES, i64([[20, 3, 9], [1, 1, 1]]), do_rotary=1),
    grouped(3, [9], 6, *NO_TABLES, None, real(1, 4, 3, 9), real(4), local_window_size=4),
    grouped(1, [9], 16, smooth_softmax=1, valid=np.s_[:, :, :9]),
    grouped(4, [4], 0, causal=0),
    grouped(1, [7, 6], 6, *[None] * 9, i32([1, 1]), valid=np.s_[:, :, :6]),
    *(
        grouped(tokens, [total], 6, local_window_size=4, sliding_window_cache=1,
                valid=np.s_[:, :, :4])
        for tokens, total in ((1, 5), (1, 7), (3, 20), (9, 9))
    ),
    case("RotaryEmbedding", real(2, 3, 32), IDS % 40, *TABLES),
    case("RotaryEmbedding", real(2, 2, 3, 16), i64([5]), *TABLES, interleaved=1),
    case("RotaryEmbedding", real(2, 3, 48), IDS % 40, *TABLES, num_heads=2,
         rotary_embedding_dim=16),
    *(attention(mask) for mask in (None, i32([2, 5]), i32([4, 5, 0, 2]), FLAGS)),
    attention(i32(real(2, 5, 5) > -1), None, real(1, 2, 5, 5), scale=0.3),
    attention(i32(np.ones((2, 8))), real(2, 2, 2, 3, 4), unidirectional=1, outputs="yp"),
    attention(None, qkv_hidden_sizes=[6, 6, 12]),
    multi_head(real(28), i32([3, 6]), real(2, 1, 6, 6)),
    multi_head(None, None, None, real(2, 2, 3, 4), real(2, 2, 3, 4), unidirectional=1,
               keys=(real(2, 6, 8), real(2, 6, 8)), outputs="ykv"),
    multi_head(real(24), FLAGS, keys=(real(2, 2, 5, 4), real(2, 2, 5, 4))),
    case("QAttention", codes(2, 5, 8), codes(8, 24).view(np.int8) // 2, real(24), np.float32(0.02),
         real(24) / 100, FLAGS, np.uint8(120), np.zeros(24, np.int8), num_heads=2),
    case("SimplifiedLayerNormalization", real(2, 3, 8), real(8), epsilon=0.1),
    case("SkipLayerNormalization", real(2, 3, 8), real(3, 8), real(8), real(8), real(8),
         outputs="y--s"),
    case("SkipSimplifiedLayerNormalization", real(2, 3, 8), real(2, 3, 8), real(8), real(8),
         outputs="y--s"),
    case("EmbedLayerNormalization", WORDS, WORDS % 2, real(5, 8), real(4, 8), real(2, 8), real(8),
         real(8), i32(WORDS > 0), outputs="yms"),
    case("EmbedLayerNormalization", WORDS, None, real(5, 8), real(9, 8), None, real(8), real(8),
         None, WORDS + 2, outputs="ym"),
    case("BiasGelu", real(3, 8), real(8)),
    case("FastGelu", real(3, 8), real(8)),
    case("Gelu", real(3, 8)),
    case("QuickGelu", real(3, 8)),
    case("QuickGelu", real(3, 8), alpha=1.0),
    case("FusedMatMul", real(2, 4, 3), real(5, 4), transA=1, transB=1, alpha=0.5),
    case("FusedMatMul", real(3, 2, 4), real(4, 2, 5), transBatchA=1, transBatchB=1),
    case("FusedGemm", real(3, 4), real(4, 5), real(5),
         activation="LeakyRelu", activation_alpha=0.2),
    case("FusedConv", real(1, 2, 5, 5), real(3, 2, 3, 3), real(3), real(1, 3, 3, 3),
         activation="Clip", activation_params=[-1.0, 2.0]),
    case("FusedConv", real(1, 2, 5, 5), real(3, 2, 1, 1), activation="HardSigmoid",
         activation_params=[0.3, 0.4]),
]  # fmt: skip


@pytest.mark.parametrize(("model", "feeds", "valid"), CASES)
def test_results_are_onnx_runtimes(model, feeds, valid):
    """`valid` is the part of each later output that is specified."""
    expected = session_of(model).run(None, feeds)
    actual = [tensor.numpy() for tensor in plan_of(model, "cpu").run(feeds)]
    for i, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        part = valid if i else np.s_[:]
        np.testing.assert_allclose(ours[part], theirs[part], 0, 1e-5 * np.abs(theirs[part]).max())


@pytest.mark.parametrize(("bits", "block"), [(4, 32), (4, 128), (8, 32)])
def test_accuracy_level_4_rounds_activations_as_onnx_runtime_does(bits, block):
    model, feeds, _ = nbits(bits, block, 256, accuracy_level=4).values
    (expected,) = session_of(model).run(None, feeds)
    actual = plan_of(model, "cpu").run(feeds)[0].numpy()
    assert np.median(np.abs(actual - expected)) <= 1e-5 * np.abs(expected).max()


def test_a_dequantised_matrix_stays_in_blocks():
    model, _, _ = dequantized(INT4, 1).values
    assert [step.operators for step in plan_of(model, "cpu").prepare([(2, 70)]).steps] == [
        ["block_matmul"]
    ]


def test_no_other_operator_takes_4_bit_weights():
    node = helper.make_node("QuantizeLinear", ["0", "1", "2"], ["y"])
    model, _ = model_for([node], [real(4), np.float32(1), np.zeros((), INT4)], [0], "y")
    with pytest.raises(tandem.UnsupportedError, match="element type int4"):
        plan_of(model, "cpu")


def test_a_length_past_the_cache_is_an_error(device):
    model, feeds, _ = grouped(1, [7], 6).values
    with pytest.raises(tandem.InvalidArgumentError, match="out of range"):
        plan_of(model, device).run(feeds | {"5": i32([7])})
