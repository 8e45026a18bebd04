"""Packed weights on disk. Each compile here has a model of its own, as a new process would."""

import files
import numpy as np
import onnx
import pytest
import tandem

SIDE, STEPS = 1024, 6
X = np.random.default_rng(0).normal(size=(8, SIDE)).astype(np.float32)


def save(path, seed):
    """Its weights take far longer to work out than to read. Gives the expected result."""
    weights = np.random.default_rng(seed).uniform(-0.7, 0.7, (SIDE, SIDE)).astype(np.float32)
    steps = "".join(f"t{i} = Tan(w{i})  w{i + 1} = Asinh(t{i})\n" for i in range(STEPS))
    graph = f"g (float[8, {SIDE}] x) => (float[8, {SIDE}] y) {{ {steps} y = MatMul(x, w{STEPS}) }}"
    onnx.save(files.parsed(graph, w0=weights / 2), path)
    weights = weights.astype(float) / 2
    for _ in range(STEPS):
        weights = np.arcsinh(np.tan(weights))
    return X @ weights


@pytest.fixture
def start(tmp_path):
    def run(expected, name="model.onnx"):
        """Checks a result, and gives each file in the cache with its identity."""
        device = tandem.Device("cpu", cache_folder=tmp_path / "cache")
        (y,) = tandem.Model.load(tmp_path / name).compile(device).run(X)
        np.testing.assert_allclose(y, expected, atol=1e-3)
        return {file: file.stat().st_ino for file in tmp_path.glob("cache/weights/*")}

    return run


def test_it_is_written_once_and_again_if_it_is_damaged(start, tmp_path):
    expected = save(tmp_path / "model.onnx", 1)
    (file,) = first = start(expected)
    assert start(expected) == first
    assert file.parent.stat().st_mode & 0o077 == 0
    whole = file.read_bytes()
    for damaged in whole[:-9000] + bytes(9000), whole[:999], b"\xff" * 64, b"":
        file.write_bytes(damaged)
        start(expected)
        assert file.read_bytes() == whole


def test_other_weights_at_the_same_path_are_not_mistaken(start, tmp_path):
    for seed in 1, 2:
        assert len(start(save(tmp_path / "model.onnx", seed))) == seed


def test_it_is_bounded(start, tmp_path, monkeypatch):
    expected = {name: save(tmp_path / name, seed) for seed, name in enumerate("ab")}
    monkeypatch.setenv("TANDEM_WEIGHT_CACHE_MB", "4")
    assert start(expected["a"], "a") == {}
    monkeypatch.setenv("TANDEM_WEIGHT_CACHE_MB", "6")
    (older,), (newer,) = start(expected["a"], "a"), start(expected["b"], "b")
    assert older != newer
    monkeypatch.setenv("TANDEM_WEIGHT_CACHE_MB", "much")
    with pytest.raises(ValueError, match=r'TANDEM_WEIGHT_CACHE_MB.*"much"'):
        start(expected["a"], "a")
