"""The benchmark networks, from both of PyTorch's exporters, against ONNX Runtime."""

import networks
import numpy as np
import pytest
import runner
import zoo


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("device", runner.DEVICES)
@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
@pytest.mark.parametrize("name", networks.NAMES)
def test_agrees_with_onnx_runtime(name, exporter, device, batch, record_property):
    model = networks.export(name, zoo.MODELS, dynamo=exporter == "dynamo")
    images = np.random.default_rng(batch).standard_normal((batch, *networks.IMAGE), np.float32)
    (expected,) = runner.peer(runner.session(model), [images])
    error = runner.error(runner.tandem(model, [[images]], device)[0], [expected])
    record_property("relative_error", error)
    assert error < 1e-4
    if batch > 1:
        # Logits that ignored the image would agree for no good reason.
        assert np.abs(expected[0] - expected[1]).max() > 1e-2 * np.abs(expected).max()
