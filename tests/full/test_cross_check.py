"""The cross-check raises no false alarm on the benchmark models, or on generated ones."""

import os
import subprocess

import networks
import pytest
import runner
import zoo

SEEDS = int(os.environ.get("TANDEM_TEST_SEEDS", "3"))
TRANSFORMERS = {"vit": [], "convnext": [], "minilm": ["--shape", "1x128"] * 3}


def passes(*words):
    done = subprocess.run([runner.PROGRAMS / "tandem", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr


@pytest.mark.parametrize("device", runner.DEVICES)
@pytest.mark.parametrize("precision", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("name", [*networks.NAMES, *TRANSFORMERS])
def test_benchmark_models(name, precision, device):
    if name in TRANSFORMERS:
        model = zoo.export(name, "torchscript")
    else:
        model = networks.export(name, zoo.MODELS, dynamo=False)
    flags = ["--device", device, "--precision", precision, "--no-fallback"]
    for seed in range(SEEDS):
        passes("check", model, *flags, *TRANSFORMERS.get(name, []), "--seed", str(seed))


@pytest.mark.parametrize("device", runner.DEVICES)
def test_generated_models(device):
    passes("selftest", "--device", device, "--filter", "random", "--random", "100")
