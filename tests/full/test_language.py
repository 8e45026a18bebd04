"""SmolLM2-135M, as onnxruntime-genai's builder writes it, against transformers and ONNX Runtime."""

from pydoc_data.topics import topics

import numpy as np
import onnxruntime
import pytest
import tandem
import torch
import transformers
from smollm import MODEL, built

PROMPTS = [
    "The capital of France is",
    "def fibonacci(n):",
    "Once upon a time, in a village by the sea,",
    "Q: Why is the sky blue?\nA:",
    "Die Würde des Menschen",
]


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(MODEL)


def test_greedy_text_in_f32_is_that_of_transformers(tmp_path, tokenizer):
    oracle = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    oracle.generation_config.eos_token_id = None
    plan = tandem.Model.load(built(tmp_path, "fp32")).compile("cpu")
    for prompt in PROMPTS:
        ids = tokenizer(prompt).input_ids
        expected = oracle.generate(torch.tensor([ids]), max_new_tokens=64, do_sample=False)
        tokens = tandem.Decoder(plan).generate(ids, 64, stop=[])
        assert ids + list(tokens) == expected[0].tolist()


def test_perplexity_in_4_bits_is_that_of_onnx_runtime(tmp_path, tokenizer):
    ids = np.array([tokenizer(topics["assignment"]).input_ids[:700]])

    def perplexity(logits):
        rows, targets = torch.tensor(logits[0, :-1]), torch.tensor(ids[0, 1:])
        return torch.nn.functional.cross_entropy(rows, targets).exp().item()

    file = built(tmp_path, "int4")
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    feed = {port.name: np.zeros((1, 3, 0, 64), np.float32) for port in session.get_inputs()}
    feed |= {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    expected = perplexity(session.run(["logits"], feed)[0])
    decoder = tandem.Decoder(tandem.Model.load(file).compile("cpu"))
    measured = perplexity(decoder.run(ids)[0].numpy())
    print(f"perplexity: {measured:.3f}, and {expected:.3f} in ONNX Runtime")
    assert measured == pytest.approx(expected, rel=0.01)
