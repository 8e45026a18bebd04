"""Recurrent layers against ONNX Runtime: those that have a kernel, and those that are composed."""

import numpy as np
import onnx
import onnxruntime
import pytest
import tandem
from graphs import model_of, normal, plan_of

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
WIDTH, HIDDEN = 7, 20


def layer(kind, attributes, directions, batch, steps, dtype=np.float32):
    rows = GATES[kind] * HIDDEN
    shapes = {"w": (rows, WIDTH), "r": (rows, HIDDEN), "b": (2 * rows,), "p": (3 * HIDDEN,)}
    weights = {
        name: (normal(directions, *shape) / 6).astype(dtype) for name, shape in shapes.items()
    }
    feeds = {"x": normal(steps, batch, WIDTH).astype(dtype)}
    feeds["l"] = np.int32([steps, 1, steps // 2][:batch])
    feeds["s"] = normal(directions, batch, HIDDEN, seed=1).astype(dtype)
    more = ", s, p" if "peepholes" in attributes else ", s" if kind == "LSTM" else ""
    outputs = "y, h, c" if kind == "LSTM" else "y, h"
    attributes = attributes.replace("peepholes", "input_forget = 0")
    node = f"{outputs} = {kind} <hidden_size = {HIDDEN}, {attributes}> (x, w, r, b, l, s{more})"
    return model_of(node, feeds, 17, outputs.replace(",", ""), weights), feeds


def agree(model, feeds, device):
    # With more threads, ONNX Runtime quantises each part of a batch alone.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    for actual, wanted in zip(plan_of(model, device).run(feeds), expected, strict=True):
        np.testing.assert_allclose(actual.numpy(), wanted, atol=2e-5, strict=True)


BOTH = 'direction = "bidirectional"'
PARAMETERS = "activation_alpha = [0.3], activation_beta = [0.4]"


@pytest.mark.parametrize(
    ("kind", "attributes", "has_kernel"),
    [
        ("LSTM", BOTH, True),
        ("LSTM", 'direction = "reverse"', True),
        ("GRU", BOTH, True),
        ("GRU", "linear_before_reset = 1", True),
        ("RNN", f'{BOTH}, activations = ["Relu", "Relu"]', True),
        ("RNN", f'{BOTH}, activations = ["Relu", "Tanh"]', False),
        ("LSTM", f"{BOTH}, peepholes", True),
        ("LSTM", "input_forget = 1", True),
        ("LSTM", f'activations = ["HardSigmoid", "Tanh", "Relu"], {PARAMETERS}', True),
        ("GRU", 'direction = "reverse", clip = 0.5', True),
        ("GRU", 'activations = ["Sigmoid", "Softsign"], clip = 0.5', False),
        ("LSTM", 'activations = ["Sigmoid", "Softsign", "Tanh"], peepholes', False),
    ],
)
def test_a_layer_agrees_and_its_steps_do_not_follow_its_length(
    device, kind, attributes, has_kernel
):
    model, feeds = layer(kind, attributes, 2 if BOTH in attributes else 1, 3, 40)
    agree(model, feeds, device)
    info = plan_of(model, device).describe(feeds)
    assert len(info.steps) < (10 if has_kernel else 90)
    assert (info.launches < 20) == has_kernel


def test_a_layer_may_have_very_many_steps():
    agree(*layer("LSTM", BOTH, 2, 1, 30_000), "cpu")


def test_doubles_keep_their_digits():
    results = []
    for dtype in (np.float64, np.float32):
        model, feeds = layer("GRU", BOTH, 2, 3, 12, dtype)
        results.append(plan_of(model, "cpu").run(feeds)[0].numpy())
    assert results[0].dtype == np.float64
    assert 0 < np.abs(results[0] - results[1]).max() < 1e-5


@pytest.mark.parametrize("kind", GATES)
def test_the_check_passes_a_long_layer(opencl, kind):
    model, feeds = layer(kind, BOTH, 2, 3, 300)
    report = tandem.check(plan_of(model, opencl), feeds)
    assert all(step.passed for step in report.steps)
    assert max(step.bound for step in report.steps) < 1e-3


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("scales", [(2,), (2, 4 * HIDDEN)], ids=["one scale", "for each column"])
def test_a_dynamically_quantised_lstm_rounds_as_onnx_runtime_does(device, batch, scales):
    random = np.random.default_rng(0)
    weights = {
        "w": random.integers(-60, 60, (2, WIDTH, 4 * HIDDEN), np.int8),
        "r": random.integers(-60, 60, (2, HIDDEN, 4 * HIDDEN), np.int8),
        "b": normal(2, 8 * HIDDEN),
        "s": random.uniform(0.002, 0.01, scales).astype(np.float32),
        "z": np.zeros(scales, np.int8),
    }
    feeds = {"x": normal(6, batch, WIDTH)}
    node = f"""y = com.microsoft.DynamicQuantizeLSTM <hidden_size = {HIDDEN}, {BOTH}>
        (x, w, r, b, "", "", "", "", s, z, s, z)"""
    model = model_of(node, feeds, 17, weights=weights)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    agree(model, feeds, device)
