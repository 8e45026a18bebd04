"""The cross-check raises no false alarm on the benchmark models, or on generated ones."""

import os
import subprocess

import networks
import pytest
import runner
import zoo

SEEDS = int(os.environ.get("TANDEM_TEST_SEEDS", "3"))
NAMES = [*networks.NAMES, "vit_b_16", "convnext_tiny", "minilm"]


def passes(*words):
    done = subprocess.run([runner.PROGRAMS / "tandem", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr


@pytest.mark.parametrize("device", runner.DEVICES)
@pytest.mark.parametrize("precision", ["f32", "tf32", "f16", "bf16"])
@pytest.mark.parametrize("name", NAMES)
def test_benchmark_models(name, precision, device):
    model = networks.export(name, zoo.MODELS)
    flags = ["--device", device, "--precision", precision, "--no-fallback"]
    for seed in range(SEEDS):
        passes("check", model, *flags, "--seed", str(seed))


@pytest.mark.parametrize("device", runner.DEVICES)
def test_generated_models(device):
    passes("selftest", "--device", device, "--filter", "random", "--random", "100")
