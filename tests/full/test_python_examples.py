"""The Python examples, and PyTorch's arrays."""

import csv
import os
import signal
import subprocess
import sys
import time
import wave

import numpy as np
import pytest
import runner
import tandem
import torch
import transformers
from files import DIGITS, ROOT
from PIL import Image
from ray.cluster_utils import Cluster
from sklearn.datasets import load_digits


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.bool])
def test_pytorchs_arrays_are_shared_or_made_dense(dtype):
    array = torch.arange(6).reshape(2, 3).to(dtype)
    assert torch.from_dlpack(tandem.asarray(array)).data_ptr() == array.data_ptr()
    assert torch.equal(torch.from_dlpack(tandem.asarray(array.T, dtype)), array.T)


def test_a_parameter_is_taken_without_its_gradient():
    assert tandem.relu(torch.nn.Parameter(torch.tensor([-1.0, 2.0]))).tolist() == [0, 2]


def test_speech_is_written_as_a_wav_file(tmp_path):
    text = "--The birch canoe slid on the smooth planks. Glue the sheet to the background."
    subprocess.run(
        [sys.executable, ROOT / "examples/speak.py", text, tmp_path / "a.wav"], check=True
    )
    with wave.open(str(tmp_path / "a.wav")) as file:
        assert 3 < file.getnframes() / file.getframerate() < 9
        samples = np.frombuffer(file.readframes(-1), "<i2") / 32768
    powers = np.abs(np.fft.rfft(samples)) ** 2
    assert 0.02 < samples.std() < 0.3
    assert powers[: len(powers) // 5].sum() > 0.7 * powers.sum()  # Most of a voice is under 2 kHz.


def test_sentence_embeddings_are_pytorchs():
    sentences = ["A cat sleeps on the sofa.", "A kitten is napping.", "Stocks fell."]
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)
    vectors = [model(**tokenizer(s, return_tensors="pt"))[0].mean(1).detach() for s in sentences]
    expected = [float(torch.cosine_similarity(vectors[0], other)) for other in vectors[1:]]

    command = [sys.executable, ROOT / "examples/embed.py", *sentences]
    rows = [
        row.split(maxsplit=1) for row in subprocess.check_output(command, text=True).splitlines()
    ]
    assert [sentence for _, sentence in rows] == sentences[1:]
    assert [float(cosine) for cosine, _ in rows] == pytest.approx(expected, abs=2e-4)


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    """A head that does no work and two workers, on loopback."""
    monkeypatch.setenv("HOME", str(tmp_path))  # Ray keeps a token there.
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    local = {"node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20}
    nodes = Cluster()
    nodes.add_node(num_cpus=0, include_dashboard=False, **local)
    for _ in range(2):
        nodes.add_node(num_cpus=2, **local)
    yield nodes
    nodes.shutdown()


def rows_of(path):
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return list(csv.DictReader(lines))


def test_ray_classifies_each_image_once_though_a_worker_is_killed(cluster, tmp_path, capfd):
    pixels = np.tile(np.round(load_digits().images * 255 / 16).astype(np.uint8), (4, 1, 1))
    (tmp_path / "images").mkdir()
    for i, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / f"images/{i}.png")
    (logits,) = runner.peer(runner.session(DIGITS), [pixels[:, None].astype(np.float32) / 255])

    results = tmp_path / "classes.csv"
    command = [sys.executable, ROOT / "examples/ray_batch.py", DIGITS, tmp_path / "images", results]
    with subprocess.Popen(command, env={**os.environ, "RAY_ADDRESS": cluster.address}) as job:
        while not (early := rows_of(results)):
            assert job.poll() is None
            time.sleep(0.01)
        os.kill(int(early[0]["worker"].split()[-1]), signal.SIGKILL)
        assert job.wait(timeout=600) == 0

    rows = rows_of(results)
    classes = [(int(os.path.basename(row["path"])[:-4]), int(row["class"])) for row in rows]
    assert sorted(classes) == list(enumerate(logits.argmax(axis=1)))
    assert len(early) < len(rows) / 2
    assert "died" in "".join(capfd.readouterr()), "the worker was not killed during a task"
