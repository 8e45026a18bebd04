"""A small seeded decoder in the forms that exporters write, and ONNX Runtime as its oracle."""

import numpy as np
import onnx.parser
import onnxruntime

VOCABULARY, WIDTH, HEADS, KV_HEADS, HEAD_DIM, LAYERS, POSITIONS = 50, 64, 4, 2, 16, 2, 100
CACHES = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]

# As Transformers has them: a mask from shape arithmetic, and a Concat for each cache.
PLAIN_START = """
    shape = Shape(past_key_values_0_key)  past = Gather(shape, two)
    ids_shape = Shape(input_ids)  tokens = Gather(ids_shape, one)  total = Add(past, tokens)
    queries = Range(past, total, one)  keys = Range(zero, total, one)
    column = Unsqueeze(queries, axis_1)  causal = LessOrEqual(keys, column)
    flags = Cast<to = 9>(attention_mask)  real = Unsqueeze(flags, axes_1_2)
    seen = And(causal, real)  mask = Where(seen, nothing, lowest)
    half_c = Gather(cos_table, position_ids)  c3 = Concat<axis = -1>(half_c, half_c)
    half_s = Gather(sin_table, position_ids)  s3 = Concat<axis = -1>(half_s, half_s)
    cos = Unsqueeze(c3, axis_1)  sin = Unsqueeze(s3, axis_1)
"""
PLAIN_HEADS = """
    %4# = Reshape(%#, by_head)  %h# = Transpose<perm = [0, 2, 1, 3]>(%4#)
"""
PLAIN_ROTARY = """
    %a#, %b# = Split<axis = -1, num_outputs = 2>(%h#)  %n# = Neg(%b#)
    %t# = Concat<axis = -1>(%n#, %a#)  %c# = Mul(%h#, cos)  %s# = Mul(%t#, sin)  %r# = Add(%c#, %s#)
"""
PLAIN_REPEAT = """
    %shape# = Shape(present_#_@)  %start# = Slice(%shape#, axis_0, axis_2)
    %end# = Slice(%shape#, axis_2, axis_4)  %wide# = Concat<axis = 0>(%start#, axis_2, %end#)
    %5# = Unsqueeze(present_#_@, axis_2)  %e# = Expand(%5#, %wide#)
    %all# = Concat<axis = 0>(any_batch, %end#)  %x# = Reshape(%e#, %all#)
"""
PLAIN_ATTENTION = (
    "".join(PLAIN_HEADS.replace("%", name) for name in "qkv")
    + "".join(PLAIN_ROTARY.replace("%", name) for name in "qk")
    + "present_#_key = Concat<axis = 2>(past_key_values_#_key, kr#)\n"
    + "present_#_value = Concat<axis = 2>(past_key_values_#_value, vh#)\n"
    + "".join(PLAIN_REPEAT.replace("%", name[0]).replace("@", name) for name in ("key", "value"))
    + """
    kt_# = Transpose<perm = [0, 1, 3, 2]>(kx#)  p# = MatMul(qr#, kt_#)  ps# = Mul(p#, quarter)
    pm# = Add(ps#, mask)  w# = Softmax<axis = -1>(pm#)  o# = MatMul(w#, vx#)
    ot# = Transpose<perm = [0, 2, 1, 3]>(o#)  a# = Reshape(ot#, by_token)
    """
)

# As onnxruntime-genai's builder has them.
GROUPED_START = """
    lengths = ReduceSum<keepdims = 0>(attention_mask, axis_1)  last64 = Sub(lengths, axis_1)
    last = Cast<to = 6>(last64)  shape = Shape(attention_mask)  width = Gather(shape, one)
    total = Cast<to = 6>(width)
"""
GROUPED_ATTENTION = f"""
    a#, present_#_key, present_#_value = com.microsoft.GroupQueryAttention<num_heads = {HEADS},
        kv_num_heads = {KV_HEADS}, do_rotary = 1 OPTIONS>(q#, k#, v#, past_key_values_#_key,
        past_key_values_#_value, last, total, cos_table, sin_table)
"""


def weights_of(bits):
    random = np.random.default_rng(0)
    angles = np.outer(np.arange(POSITIONS), 100.0 ** -np.linspace(0, 1, HEAD_DIM // 2))
    reals = {"cos_table": np.cos(angles), "sin_table": np.sin(angles), "quarter": 0.25}
    reals |= {"nothing": 0, "lowest": np.finfo(np.float32).min}
    reals |= {"table": random.normal(0, 1, (VOCABULARY, WIDTH))}
    reals |= {"scale": random.normal(1, 0.1, WIDTH)}
    integers = {"zero": 0, "one": 1, "two": 2, "axes_1_2": [1, 2], "any_batch": [-1, HEADS]}
    integers |= {"by_head": [0, 0, -1, HEAD_DIM], "by_token": [0, 0, -1]}
    weights = {f"axis_{i}": np.int64([i]) for i in range(5)}
    weights |= {name: np.int64(value) for name, value in integers.items()}
    columns = dict.fromkeys(("q", "out", "gate", "up", "down"), WIDTH)
    columns |= dict.fromkeys("kv", KV_HEADS * HEAD_DIM)
    matrices = {f"W{name}{i}": n for name, n in columns.items() for i in range(LAYERS)}
    for name, n in (matrices | {"Wlogits": VOCABULARY}).items():
        if bits:
            weights[name] = random.integers(0, 256, (n, WIDTH // 32, 4 * bits), np.uint8)
            reals[f"S{name[1:]}"] = random.normal(0, 0.6 / 2**bits, (n, WIDTH // 32))
        else:
            reals[name] = random.normal(0, 0.2, (WIDTH, n))
    return weights | {name: np.float32(value) for name, value in reals.items()}


def decoder_model(form, options="", bits=0, level=0, edit=lambda text: text):
    """The form is "plain" or "grouped". `options` are more attributes for the latter."""
    weights = weights_of(bits)

    def product(name, x):
        if not bits:
            return f"{name} = MatMul({x}, W{name})\n"
        n = len(weights[f"W{name.replace('#', '0')}"])
        sizes = f"K = {WIDTH}, N = {n}, bits = {bits}, block_size = 32, accuracy_level = {level}"
        return f"{name} = com.microsoft.MatMulNBits<{sizes}>({x}, W{name}, S{name})\n"

    plain = form == "plain"
    layer = (
        "n# = SimplifiedLayerNormalization(x#, scale)\n"
        + "".join(product(f"{name}#", "n#") for name in "qkv")
        + (PLAIN_ATTENTION if plain else GROUPED_ATTENTION.replace("OPTIONS", options))
        + product("out#", "a#")
        + "y# = Add(x#, out#)  m# = SimplifiedLayerNormalization(y#, scale)\n"
        + product("gate#", "m#")
        + product("up#", "m#")
        + "sig# = Sigmoid(gate#)  act# = Mul(gate#, sig#)  h# = Mul(act#, up#)\n"
        + product("down#", "h#")
        + "x+ = Add(y#, down#)\n"
    )
    body = (PLAIN_START if plain else GROUPED_START) + "x0 = Gather(table, input_ids)\n"
    body += "".join(layer.replace("#", str(i)).replace("+", str(i + 1)) for i in range(LAYERS))
    body += f"n = SimplifiedLayerNormalization(x{LAYERS}, scale)\n" + product("logits", "n")
    names = [name.replace(".", "_") for name in CACHES]
    head_dim = HEAD_DIM if plain else "d"
    inputs = ["int64[b, s] input_ids", "int64[b, t] attention_mask"]
    inputs += ["int64[b, s] position_ids"] * plain
    inputs += [f"float[b, {KV_HEADS}, p, {head_dim}] past_key_values_{name}" for name in names]
    outputs = [f"float[b, s, {VOCABULARY}] logits"]
    outputs += [f"float[b, {KV_HEADS}, t, {head_dim}] present_{name}" for name in names]
    graph = edit(f"g ({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {body} }}")
    opsets = '<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{opsets} {graph}")
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def empty_pasts(batch=1):
    empty = np.zeros((batch, KV_HEADS, 0, HEAD_DIM), np.float32)
    return {f"past_key_values_{name.replace('.', '_')}": empty for name in CACHES}


def feeds_for(model, ids, pasts):
    ids = np.int64(ids)
    past = next(iter(pasts.values())).shape[2]
    total = past + ids.shape[1]
    feeds = pasts | {"input_ids": ids, "attention_mask": np.ones((len(ids), total), np.int64)}
    feeds["position_ids"] = np.tile(np.arange(past, total), (len(ids), 1))
    return {value.name: feeds[value.name] for value in model.graph.input}


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def logits_of(model, ids):
    """Of one whole sequence, with no cache."""
    return session_of(model).run(None, feeds_for(model, [ids], empty_pasts()))[0][0]


def greedy(model, prompt, count, penalty=1.0):
    ids = list(prompt)
    for _ in range(count):
        logits = logits_of(model, ids)[-1]
        logits[ids] = np.where(logits[ids] < 0, logits[ids] * penalty, logits[ids] / penalty)
        ids.append(int(logits.argmax()))
    return ids[len(prompt) :]
