#!/usr/bin/env python3
"""Ranks sentences by how near their meanings are to the first's, with MiniLM's embeddings.

pip install huggingface_hub tokenizers
python embed.py "A cat sleeps." "A kitten is napping." "Stocks fell."
"""

import sys

import numpy as np
import tandem
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def embed(sentences: list[str]) -> tandem.Tensor:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()
    tokens = tokenizer.encode_batch(sentences)
    ids = np.array([sentence.ids for sentence in tokens])
    mask = np.array([sentence.attention_mask for sentence in tokens])

    plan = tandem.Model.load(hf_hub_download(REPOSITORY, "onnx/model.onnx")).compile("auto")
    (states,) = plan.run(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))
    sums = tandem.sum(states * mask[..., None].astype(np.float32), axis=1)
    return sums / tandem.sqrt(tandem.sum(sums * sums, axis=1, keepdims=True))


def main() -> None:
    sentences = sys.argv[1:]
    if len(sentences) < 2:
        sys.exit(__doc__)
    vectors = embed(sentences)
    cosines = (vectors[1:] @ vectors[0]).tolist()
    for cosine, sentence in sorted(zip(cosines, sentences[1:], strict=True), reverse=True):
        print(f"{cosine:7.4f}  {sentence}")


if __name__ == "__main__":
    main()
