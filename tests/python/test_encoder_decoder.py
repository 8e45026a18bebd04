"""The decoder of an encoder-decoder, as Optimum merges it, against ONNX Runtime with no cache."""

import numpy as np
import onnx.parser
import pytest
import tandem
from decoders import session_of
from graphs import plan_of

VOCABULARY, HEADS, HEAD_DIM, SOURCE = 30, 2, 8, 7
WIDTH = HEADS * HEAD_DIM
CACHES = [f"0_{side}_{part}" for side in ("decoder", "encoder") for part in ("key", "value")]
IDS = np.random.default_rng(1).integers(0, VOCABULARY, (2, 9))
STATES = np.random.default_rng(2).normal(0, 1, (2, SOURCE, WIDTH)).astype(np.float32)
MASK = np.int64(np.arange(SOURCE) < [[SOURCE], [4]])


def heads(name, x):
    return f"""{name}3 = MatMul({x}, W{name})  {name}4 = Reshape({name}3, by_head)
        {name} = Transpose<perm = [0, 2, 1, 3]>({name}4)"""


def attention(name, x, keys, values, mask):
    text = f"""%t = Transpose<perm = [0, 1, 3, 2]>({keys})  %p = MatMul(%q, %t)
        %m = Where({mask}, %p, lowest)  %w = Softmax<axis = -1>(%m)  %o = MatMul(%w, {values})
        %j = Transpose<perm = [0, 2, 1, 3]>(%o)  %a = Reshape(%j, by_token)  % = Add({x}, %a)"""
    return f"{heads(f'{name}q', x)} {text.replace('%', name)}"


def branch(has_past):
    """With a past, the encoder's presents are empty."""
    if has_past:
        caches = """
            all_k = Concat<axis = 2>(past_key_values_0_decoder_key, k)
            all_v = Concat<axis = 2>(past_key_values_0_decoder_value, v)
            ek = Identity(nothing)  ev = Identity(nothing)"""
        encoder = [f"past_key_values_{name}" for name in CACHES[2:]]
    else:
        encoder = ["ek", "ev"]
        caches = " ".join(heads(name, "encoder_hidden_states") for name in encoder)
        caches += " all_k = Identity(k)  all_v = Identity(v)"
    return f"""branch () => (scores, all_k, all_v, ek, ev) {{
        x = Gather(table, input_ids)  {heads("k", "x")}  {heads("v", "x")}  {caches}
        shape = Shape(all_k)  total = Gather(shape, two)
        ids_shape = Shape(input_ids)  tokens = Gather(ids_shape, one)  past = Sub(total, tokens)
        queries = Range(past, total, one)  keys = Range(zero, total, one)
        column = Unsqueeze(queries, axis_1)  causal = LessOrEqual(keys, column)
        flags = Cast<to = 9>(encoder_attention_mask)  real = Unsqueeze(flags, axes_1_2)
        {attention("y", "x", "all_k", "all_v", "causal")}  {attention("z", "y", *encoder, "real")}
        scores = MatMul(z, Wscores) }}"""


@pytest.fixture(scope="module")
def model():
    inputs = ["int64[b, s] input_ids", "int64[b, e] encoder_attention_mask"]
    inputs += [f"float[b, e, {WIDTH}] encoder_hidden_states", "bool[1] use_cache_branch"]
    inputs += [
        f"float[b, {HEADS}, p{name[2]}, {HEAD_DIM}] past_key_values_{name}" for name in CACHES
    ]
    outputs = ", ".join(["logits", *(f"present_{name}" for name in CACHES)])
    made = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 18]>
        g ({", ".join(inputs)}) => ({outputs}) {{ {outputs} = If(use_cache_branch)
            <then_branch = {branch(True)}, else_branch = {branch(False)}> }}""")
    random = np.random.default_rng(0)
    shapes = {f"W{name}": (WIDTH, WIDTH) for name in ("k", "v", "ek", "ev", "yq", "zq")}
    shapes |= {
        "table": (VOCABULARY, WIDTH),
        "Wscores": (WIDTH, VOCABULARY),
        "nothing": (0, 2, 1, 8),
    }
    weights = {name: np.float32(random.normal(0, 0.4, shape)) for name, shape in shapes.items()}
    integers = {"zero": 0, "one": 1, "two": 2, "axis_1": [1], "axes_1_2": [1, 2]}
    integers |= {"by_head": [0, 0, HEADS, HEAD_DIM], "by_token": [0, 0, WIDTH]}
    weights |= {name: np.int64(value) for name, value in integers.items()}
    for name, array in (weights | {"lowest": np.finfo(np.float32).min}).items():
        made.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return made


def encoded(rows):
    return {"encoder_hidden_states": STATES[rows], "encoder_attention_mask": MASK[rows]}


def logits_of(model, ids, inputs):
    empty = np.zeros((len(ids), HEADS, 0, HEAD_DIM), np.float32)
    feeds = inputs | {f"past_key_values_{name}": empty for name in CACHES}
    feeds |= {"input_ids": np.int64(ids), "use_cache_branch": np.array([False])}
    return session_of(model).run(["logits"], feeds)[0]


def test_a_batch_of_padded_sources_gives_the_logits_of_the_whole(model, device):
    inputs = encoded([0, 1])
    decoder = tandem.Decoder(plan_of(model, device), capacity=16, inputs=inputs)
    expected = logits_of(model, IDS, inputs)
    for start, ends in (0, [3, 4, 9]), (5, [1, 4]), (0, [1, 9]):
        decoder.truncate(start)
        pieces = np.split(IDS[:, start:], ends[:-1], axis=1)
        actual = np.concatenate([decoder.run(piece)[0].numpy() for piece in pieces], axis=1)
        np.testing.assert_allclose(actual, expected[:, start:], 0, 2e-5 * np.abs(expected).max())


def test_greedy_tokens_need_only_the_encoders_states(model):
    ids = [3]
    for _ in range(8):
        ids.append(int(logits_of(model, [ids], encoded([0]))[0, -1].argmax()))
    decoder = tandem.Decoder(plan_of(model, "cpu"), inputs={"encoder_hidden_states": STATES[:1]})
    assert list(decoder.generate(ids[:1], 8)) == ids[1:]
    assert tandem.check_decoder(decoder, ids[:2], 3).passed


def test_a_token_neither_projects_the_source_nor_compiles(model):
    info = tandem.Decoder(plan_of(model, "cpu"), inputs=encoded([1])).prepare()
    assert info.recompiles_for is None
    assert not [step.name for step in info.steps if step.name.startswith(("ek", "ev"))]
    assert [step.name for step in info.steps if step.name.startswith("zq")]


def test_the_encoders_states_are_asked_for_by_name(model):
    with pytest.raises(tandem.InvalidArgumentError, match=r'"encoder_\w+" must be given'):
        tandem.Decoder(plan_of(model, "cpu"))
