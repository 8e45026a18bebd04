"""Public architectures, from both of PyTorch's exporters, against ONNX Runtime."""

import math

import pytest
import runner
import zoo

# The dynamo exporter cannot follow this detector's post-processing.
FILES = [("minilm", "hub")] * (not zoo.SEEDED) + [
    (name, exporter)
    for name in zoo.ENTRIES
    for exporter in ("torchscript", "dynamo")
    if (name, exporter) != ("ssdlite", "dynamo")
]


def worst_errors(name, exporter, device, precision):
    """The relative error by the largest magnitude, and by the Euclidean norm."""
    model = zoo.export(name, exporter)
    session = runner.session(model)
    sets = zoo.inputs_of(name)
    expected = [runner.peer(session, inputs) for inputs in sets]
    assert all(outputs[0].size > 0 for outputs in expected)
    pairs = list(zip(runner.tandem(model, sets, device, precision), expected, strict=True))
    return [max(runner.error(*pair, order) for pair in pairs) for order in (math.inf, 2)]


@pytest.mark.parametrize("device", runner.DEVICES)
@pytest.mark.parametrize(("name", "exporter"), FILES)
def test_f32(name, exporter, device, record_property):
    largest, euclidean = worst_errors(name, exporter, device, "f32")
    record_property("errors", f"{largest:.1e} {euclidean:.1e}")
    assert max(largest, euclidean) < 1e-4


@pytest.mark.parametrize("device", runner.DEVICES)
@pytest.mark.parametrize(("name", "exporter"), [file for file in FILES if file[0] in zoo.MAIN])
def test_f16(name, exporter, device, record_property):
    largest, euclidean = worst_errors(name, exporter, device, "f16")
    record_property("errors", f"{largest:.1e} {euclidean:.1e}")
    assert 1e-6 < euclidean < 1e-2
