"""Published text-to-speech files, and detectors with loops, against ONNX Runtime."""

import detectors
import numpy as np
import onnx
import pytest
import runner
import tandem
import voices
import zoo

pytestmark = pytest.mark.parametrize("device", runner.DEVICES)


def both(model, calls, device):
    """Tandem's outputs and ONNX Runtime's, for each call."""
    plan = tandem.Model.load(model).compile(device)
    session = runner.session(model)
    for feeds in calls:
        yield [tensor.numpy() for tensor in plan.run(feeds)], session.run(None, feeds)


def distance(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("voice", [voices.PIPER_VOICE, "en/en_GB/cori/high/en_GB-cori-high.onnx"])
def test_piper(voice, device, record_property):
    model, calls = voices.piper(voice)
    worst = max(distance(a[0], b[0]) for a, b in both(model, calls[:3], device))
    record_property("error", f"{worst:.1e}")
    assert worst < 1e-3


def kokoro(form):
    """With each phoneme's duration, in frames and before it is rounded, as a second output."""
    try:
        path, calls = voices.kokoro(form)
    except FileNotFoundError:
        pytest.skip(f"the hub does not give model{form}.onnx")
    model = onnx.load(path)
    (rounding,) = (node for node in model.graph.node if node.op_type == "Round")
    model.graph.output.append(onnx.ValueInfoProto(name=rounding.input[0]))
    return model, calls[2:4]


@pytest.mark.parametrize("form", ["", "_fp16", "_quantized", "_q8f16", "_uint8", "_q4", "_q4f16"])
def test_kokoro(form, device, tmp_path, record_property):
    model, calls = kokoro(form)
    onnx.save(model, tmp_path / "model.onnx")
    for (audio, frames), (expected, wanted) in both(tmp_path / "model.onnx", calls, device):
        # Quantised, ONNX Runtime's own durations move by up to 0.14 frames on average if the
        # weights of two norms change by one ULP. The f32 file's are as far from either side's.
        assert np.abs(frames - wanted).mean() < (0.2 if form else 1e-4)
        frames, wanted = np.round(frames), np.round(wanted)
        assert np.abs(frames - wanted).max() <= (1 if form else 0)
        decibels = voices.decibels_apart(audio, expected, frames, wanted)
        record_property("decibels", f"{decibels:.1f}")
        assert decibels < voices.KOKORO_DECIBELS


def test_kokoros_waveform_agrees_without_the_phase_of_noise(device, tmp_path, record_property):
    model, calls = kokoro("")
    (angle,) = (node for node in model.graph.node if node.op_type == "Atan")
    nodes = {node.output[0]: node for node in model.graph.node}
    (phase,) = (n for n in nodes.values() if n.op_type == "Where" and angle.output[0] in n.input)
    phase.op_type, phase.input[:] = "Identity", nodes[angle.input[0]].input[:1]
    onnx.save(model, tmp_path / "model.onnx")
    worst = max(distance(a[0], b[0]) for a, b in both(tmp_path / "model.onnx", calls, device))
    record_property("error", f"{worst:.1e}")
    assert worst < 0.02


def deciding_values(graph):
    """The anchors' scores, and the boxes of each non-maximum suppression."""
    first = {node.op_type: node for node in reversed(graph.node)}
    (level,) = (node for node in graph.node if first["TopK"].input[0] in node.output)
    names = [level.input[0], first["Sigmoid"].output[0]]
    for branch in (attribute.g for node in graph.node for attribute in node.attribute):
        kinds = {node.op_type: node for node in branch.node}
        names += kinds["ReduceMax"].input[:1] if "NonMaxSuppression" in kinds else []
    return names


@pytest.mark.parametrize("name", detectors.BUILDERS)
def test_a_detector(name, device, tmp_path):
    """Rounding can swap two scores, or tip an overlap past 0.7, and then other boxes are kept.

    So the values that decide are compared, and ONNX Runtime goes on from Tandem's.
    """
    model = onnx.load(detectors.exported(name, zoo.MODELS))
    graph, count, shared = model.graph, len(model.graph.output), deciding_values(model.graph)
    graph.output.extend(onnx.ValueInfoProto(name=value) for value in shared)
    plan = tandem.Model.from_bytes(model.SerializeToString()).compile(device)
    makers = {node.output[0]: node for node in graph.node}
    for value, output in zip(shared, graph.output[count:], strict=True):
        makers[value].output[0] = output.name = f"own {value}"
        graph.input.append(onnx.helper.make_tensor_value_info(value, onnx.TensorProto.FLOAT, None))
    onnx.save(model, tmp_path / "model.onnx")
    session = runner.session(tmp_path / "model.onnx")

    for feeds in detectors.pictures()[:2]:
        actual = [tensor.numpy() for tensor in plan.run(feeds)]
        expected = session.run(None, feeds | dict(zip(shared, actual[count:], strict=True)))
        assert max(map(distance, actual[count:], expected[count:])) < 1e-4
        assert len(expected[0]) == 100
        nearest = np.abs(expected[0][:, None] - actual[0]).max(2).argmin(1)
        for ours, theirs in zip(actual[:count], expected[:count], strict=True):
            assert distance(ours[nearest], theirs) < 2e-3
