"""Decoders, against ONNX Runtime on whole sequences."""

import ctypes
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import decoders
import files
import numpy as np
import pytest
import tandem
import tokenizers
from decoders import decoder_model, greedy, logits_of
from graphs import i64, model_of, normal, plan_of

IDS = np.random.default_rng(1).integers(0, decoders.VOCABULARY, 90)
each_form = pytest.mark.parametrize("form", ["plain", "grouped"])


def assert_close(actual, expected, share=2e-5):
    np.testing.assert_allclose(np.asarray(actual), expected, 0, share * np.abs(expected).max())


def decoder_of(model, device="cpu", capacity=96, **options):
    return tandem.Decoder(plan_of(model, device, **options), capacity=capacity)


def fed_in_pieces(decoder, ends):
    pieces = np.split(IDS[: ends[-1]], ends[:-1])
    return np.concatenate([decoder.run(piece[None])[0].numpy()[0] for piece in pieces])


@each_form
def test_pieces_of_any_size_give_the_logits_of_the_whole(form):
    model = decoder_model(form)
    decoder = decoder_of(model)
    assert decoder.prepare().recompiles_for is None
    assert_close(fed_in_pieces(decoder, [1, 2, 9, 10, 47, 48, 90]), logits_of(model, IDS))
    decoder.truncate(12)
    assert decoder.length == 12
    assert_close(decoder.run([[3, 4]])[0].numpy()[0], logits_of(model, [*IDS[:12], 3, 4])[-2:])


@pytest.mark.parametrize(
    ("form", "bits", "level", "share"), [("plain", 0, 0, 2e-5), ("grouped", 4, 4, 3e-2)]
)
def test_each_step_on_a_device_passes_the_check(device, form, bits, level, share):
    model = decoder_model(form, bits=bits, level=level)
    decoder = decoder_of(model, device)
    assert_close(fed_in_pieces(decoder, [8, 9, 10]), logits_of(model, IDS[:10]), share)
    report = tandem.check_decoder(decoder, IDS[:7].tolist(), 3)
    assert report.passed, str(report)
    assert not any(step.inconclusive for step in report.steps)
    assert any("update_rows" in step.operators for step in report.steps)
    assert "token 3: logits" in [step.name for step in report.steps]
    assert decoder.length == 10


@each_form
def test_a_layer_takes_five_steps_on_opencl(form, opencl):
    steps = [step.operators[-1] for step in decoder_of(decoder_model(form), opencl).prepare().steps]
    assert steps[-6:] == ["projection", "attention", "add", "projection", "add", "projection"]


@each_form
def test_a_long_prompt_takes_no_more_steps_than_a_short_one(form):
    decoder = decoder_of(decoder_model(form))
    short, long = (tandem.check_decoder(decoder, IDS[:count].tolist(), 1) for count in (8, 64))
    assert [step.operators for step in long.steps] == [step.operators for step in short.steps]


@each_form
@pytest.mark.parametrize(("precision", "share"), [("f16", 1e-2), ("bf16", 8e-2)])
def test_the_cache_may_be_in_16_bits(form, precision, share):
    model = decoder_model(form)
    decoder = decoder_of(model, precision=precision)
    assert_close(fed_in_pieces(decoder, [8, 9, 10]), logits_of(model, IDS[:10]), share)
    assert tandem.check_decoder(decoder, IDS[:5].tolist()).passed


@each_form
def test_a_batch_may_be_padded_on_the_left(form):
    model = decoder_model(form)
    decoder = decoder_of(model)
    pads = [0, 19, 7]
    mask = np.arange(21) >= np.array(pads)[:, None]
    first = decoder.run(np.where(mask, IDS[:21], -1), mask)[0].numpy()
    more = [decoder.run(np.tile(ids, (3, 1)))[0].numpy() for ids in (IDS[21:22], IDS[22:25])]
    for row, pad in zip(np.concatenate([first, *more], 1), pads, strict=True):
        assert_close(row[pad:], logits_of(model, IDS[pad:25]))


@each_form
def test_a_loop_over_plan_run_gives_each_output(form):
    model = decoder_model(form)
    plan, session, pasts = (
        plan_of(model, "cpu"),
        decoders.session_of(model),
        decoders.empty_pasts(2),
    )
    for ids in np.split(np.stack([IDS[:68], IDS[1:69]]), range(61, 68), 1):
        feeds = decoders.feeds_for(model, ids, pasts)
        outputs = [tensor.numpy() for tensor in plan.run(feeds)]
        for actual, expected in zip(outputs, session.run(None, feeds), strict=True):
            assert_close(actual, expected)
        pasts = dict(zip(pasts, outputs[1:], strict=True))
    assert plan.prepare([array.shape for array in feeds.values()]).recompiles_for is None


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("ps1 = Mul(p1, quarter)->e = Erf(p1) ps1 = Mul(e, quarter)", "node"),
        ("total = Add(past, tokens)->t0 = Add(past, tokens) t1 = Mul(t0, t0) total = Div(t1, t0)",
         "node"),
    ],
)  # fmt: skip
def test_any_other_use_of_the_length_is_right_and_is_named(change, reason):
    model = decoder_model("plain", edit=lambda text: text.replace(*change.split("->")))
    decoder = decoder_of(model)
    assert reason in decoder.prepare().recompiles_for
    assert_close(fed_in_pieces(decoder, [5, 6, 9]), logits_of(model, IDS[:9]))
    assert list(decoder.generate(IDS[9:11], 3)) == greedy(model, IDS[:11], 3)


@pytest.mark.parametrize("test", ["Equal(past, two)", "Mod(past, two)", "Less(past, one)"])
def test_what_the_length_decides_is_worked_out_for_each_call(test):
    scaled = f"t = {test} f = Cast<to = 1>(t) e = Gather(table, input_ids) x0 = Add(e, f)"
    model = decoder_model(
        "plain", edit=lambda t: t.replace("x0 = Gather(table, input_ids)", scaled)
    )
    decoder, session, pasts = decoder_of(model), decoders.session_of(model), decoders.empty_pasts()
    assert decoder.prepare().recompiles_for is None
    for token in IDS[:5]:
        logits, *presents = session.run(None, decoders.feeds_for(model, [[token]], pasts))
        assert_close(decoder.run([[token]])[0], logits)
        pasts = dict(zip(pasts, presents, strict=True))


def test_a_cache_that_keeps_only_a_window_is_kept_whole():
    windowed = decoder_model("grouped", ", local_window_size = 8, sliding_window_cache = 1")
    expected = logits_of(decoder_model("grouped", ", local_window_size = 8"), IDS[:30])
    assert_close(fed_in_pieces(decoder_of(windowed), [3, 4, 28, 29, 30]), expected)


def test_heads_that_are_repeated_for_attention_are_read_in_place():
    def repeated(x):
        return f"{x}1 = Unsqueeze({x}, axis) {x}2 = Expand({x}1, wide) {x}3 = Reshape({x}2, flat)"

    shapes = {"axis": i64([2]), "wide": i64([1, 2, 3, 5, 8]), "flat": i64([1, 6, 5, 8])}
    q, k, v = normal(1, 6, 4, 8), normal(1, 2, 5, 8, seed=1), normal(1, 2, 5, 8, seed=2)
    body = f"{repeated('k')} {repeated('v')} y = Attention(q, k3, v3)"
    plan = plan_of(model_of(body, {"q": q, "k": k, "v": v}, weights=shapes), "cpu")
    weights = np.exp(q @ k.repeat(3, 1).swapaxes(2, 3) / np.sqrt(8))
    assert_close(plan.run(q, k, v)[0], weights / weights.sum(-1, keepdims=True) @ v.repeat(3, 1))
    steps = plan.prepare([q.shape, k.shape, v.shape]).steps
    assert [step.operators for step in steps] == [["attention"]]


def test_unusual_names_may_be_given():
    model = decoder_model("grouped", edit=lambda text: text.replace("past_key_values", "memory"))
    plan = plan_of(model, "cpu")
    with pytest.raises(tandem.InvalidArgumentError, match="no decoder: it has no KV cache"):
        tandem.Decoder(plan)
    names = [name.replace(".", "_") for name in decoders.CACHES]
    decoder = tandem.Decoder(plan, caches=[(f"memory_{n}", f"present_{n}") for n in names])
    assert_close(fed_in_pieces(decoder, [4, 5]), logits_of(decoder_model("grouped"), IDS[:5]))


@each_form
def test_greedy_tokens_are_the_likeliest(form):
    model = decoder_model(form)
    decoder = decoder_of(model, capacity=25)
    expected = greedy(model, IDS[:13], 13)
    assert list(decoder.generate(IDS[:13])) == expected, "it goes on until the cache is full"
    decoder.truncate(0)
    ended = expected[: expected.index(expected[4]) + 1]
    assert list(decoder.generate(IDS[:13], stop=expected[4])) == ended
    decoder.truncate(5)
    penalised = list(decoder.generate(IDS[5:13], 9, repetition_penalty=3))
    assert penalised == greedy(model, IDS[:13], 9, 3)


@pytest.mark.parametrize(("top_k", "top_p"), [(None, None), (5, None), (None, 0.6), (3, 0.7)])
def test_samples_follow_the_distribution(top_k, top_p):
    model = decoder_model("grouped")
    shares = np.exp(logits_of(model, [7])[0].astype(float) / 1.5)
    order = np.argsort(-shares)
    shares[order[top_k or len(order) :]] = 0
    shares[order[(np.cumsum(shares[order]) - shares[order]) / shares.sum() >= (top_p or 2)]] = 0
    decoder = decoder_of(model)

    def draw(seed):
        decoder.truncate(0)
        return next(decoder.generate([7], temperature=1.5, top_k=top_k, top_p=top_p, seed=seed))

    draws = [draw(seed) for seed in range(1500)]
    assert draws[:20] == [draw(seed) for seed in range(20)]
    assert shares[draws].all()
    found = np.bincount(draws, minlength=len(shares)) / len(draws)
    np.testing.assert_allclose(found, shares / shares.sum(), atol=0.04)


@each_form
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.run([IDS[:17]]), "17 more tokens do not fit: the cache has 4"),
        (lambda d: d.generate(IDS[:17]), "17 more tokens do not fit"),
        (lambda d: d.run([[1, 50]]), "the id 50 is outside the vocabulary of 50"),
        (lambda d: d.generate([-1]), "the id -1 is outside"),
        (lambda d: d.run([[1], [2]]), "the cache has 1 sequences"),
        (lambda d: d.run([[1.5]]), "must be integers"),
        (lambda d: d.generate([]), "at least one token"),
        (lambda d: d.generate([1], top_p=0), "top_p"),
        (lambda d: d.truncate(5), "cannot be cut to 5"),
        (lambda d: d.run([IDS[:9]], timeout=1e-9), "cancelled"),
        (lambda d: d.run([IDS[:9]], memory_limit=1), "its limit is 1"),
    ],
)
def test_a_call_that_fails_leaves_the_decoder_as_it_was(form, call, message):
    model = decoder_model(form)
    decoder = decoder_of(model, capacity=20)
    decoder.run([IDS[:4]])
    with pytest.raises(tandem.Error, match=message):
        call(decoder)
    assert decoder.length == 4
    assert_close(decoder.run([IDS[4:6]])[0].numpy()[0], logits_of(model, IDS[:6])[4:])


@each_form
def test_a_capacity_past_the_models_positions_serves_up_to_them(form):
    model = decoder_model(form)
    decoder = decoder_of(model, capacity=512)
    ids = np.concatenate([IDS, IDS[:10]])
    decoder.run([ids[:70]])
    assert_close(decoder.run([ids[70:]])[0].numpy()[0], logits_of(model, ids)[70:])
    with pytest.raises(tandem.InvalidArgumentError, match="index 100 is out of range"):
        decoder.run([[1]])
    assert decoder.length == 100


def test_decoders_share_a_plan_from_many_threads():
    model = decoder_model("plain")
    plan = plan_of(model, "cpu")
    prompts = [IDS[i : 2 * i + 1] for i in range(8)]
    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda ids: list(tandem.Decoder(plan).generate(ids, 8)), prompts))
    assert texts == [greedy(model, ids, 8) for ids in prompts]


@pytest.fixture
def folder(tmp_path):
    """As transformers.js lays one out. Token i is the word "wi"."""
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model_q4.onnx").write_bytes(decoder_model("grouped").SerializeToString())
    words = {f"w{i}": i for i in range(decoders.VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    template = (
        "{{ bos_token }} {{ messages[0].content }}{% if add_generation_prompt %} w2{% endif %}"
    )
    settings = {"chat_template": template, "bos_token": "w1"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings), "utf-8-sig")
    return tmp_path


def test_the_module_answers_through_the_chat_template_up_to_the_end_token(folder):
    expected = greedy(decoder_model("grouped"), [1, 8, 0, 9, 0, 2], 4)
    (folder / "generation_config.json").write_text(f'{{"eos_token_id": [99, {expected[3]}]}}')
    command = [sys.executable, "-m", "tandem.generate", folder, "w8 {{ w9 }}", "--device", "cpu"]
    words = subprocess.check_output(command, text=True).split()
    assert words == [f"w{i}" for i in expected[: expected.index(expected[3]) + 1]]

    (folder / "generation_config.json").write_text("{")
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "generation_config.json" in done.stderr) == (2, True)


def test_the_command_times_checks_and_describes_a_decoder(folder):
    def report(name, *flags):
        words = [name, folder / "onnx/model_q4.onnx", "--device", "cpu", "--json", *flags]
        return json.loads(subprocess.check_output([files.PROGRAMS / "tandem", *words]))

    lengths = ("--prompt-tokens", "9", "--new-tokens", "3")
    assert {"prompt_tokens_per_s", "tokens_per_s"} <= set(report("bench", *lengths, "--runs", "1"))
    assert report("check", *lengths)["steps"][-1]["name"] == "token 3: logits"
    assert ["update_rows"] in [step["operators"] for step in report("info")["steps"]]


def test_the_c_api_generates_until_it_is_told_to_stop(folder):
    library = ctypes.CDLL(str(files.PROGRAMS.parent / "lib/libtandem.so"))
    device, model, plan, decoder = (ctypes.c_void_p() for _ in range(4))
    i64, into = ctypes.c_int64, ctypes.byref
    tokens = []

    @ctypes.CFUNCTYPE(ctypes.c_int, i64, ctypes.c_void_p)
    def on_token(token, _):
        tokens.append(token)
        return len(tokens) == 4

    def generate(*prompt):
        ids, count = (i64 * len(prompt))(*prompt), ctypes.c_size_t(len(prompt))
        return library.tandem_decoder_generate(decoder, ids, count, None, on_token, None)

    assert library.tandem_device_open(b"cpu", 1, into(device)) == 0
    assert library.tandem_model_load(bytes(folder / "onnx/model_q4.onnx"), into(model)) == 0
    assert library.tandem_model_compile(model, device, 0, 0, into(plan)) == 0
    none = ctypes.c_size_t(0)
    assert library.tandem_decoder_create(plan, i64(16), None, None, none, into(decoder)) == 0
    assert generate(1, 8, 2) == 0
    assert tokens == greedy(decoder_model("grouped"), [1, 8, 2], 4)
    assert library.tandem_decoder_truncate(decoder, i64(2)) == 0
    assert generate(decoders.VOCABULARY) != 0
    assert library.tandem_decoder_length(decoder) == 2
    for name, handle in {
        "decoder": decoder,
        "plan": plan,
        "model": model,
        "device": device,
    }.items():
        getattr(library, f"tandem_{name}_release")(handle)
