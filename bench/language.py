#!/usr/bin/env python3
"""Times SmolLM2-135M on the CPU, in turns with onnxruntime-genai, ONNX Runtime and llama.cpp."""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_genai
import tandem
from contest import HEADER, Programs, row
from smollm import built

ROOT = Path(__file__).parents[1]
PROMPT, NEW = 128, 64
IDS = np.random.default_rng(0).integers(100, 40000, PROMPT)

Rates = tuple[float, float]  # Tokens a second: of the prompt, and new ones.


def rates(first_token: Callable[[], object], next_token: Callable[[], object]) -> Rates:
    start = time.perf_counter()
    first_token()
    middle = time.perf_counter()
    for _ in range(NEW):
        next_token()
    return PROMPT / (middle - start), NEW / (time.perf_counter() - middle)


def decoder_rates(decoder: tandem.Decoder) -> Rates:
    decoder.truncate(0)
    tokens = decoder.generate(IDS, NEW + 1, stop=[])
    return rates(partial(next, tokens), partial(next, tokens))


def genai_rates(model: Any) -> Rates:
    parameters = onnxruntime_genai.GeneratorParams(model)
    parameters.set_search_options(max_length=256, min_length=256, do_sample=False)
    generator = onnxruntime_genai.Generator(model, parameters)
    return rates(
        lambda: (generator.append_tokens(IDS), generator.generate_next_token()),
        generator.generate_next_token,
    )


def llama_cpp_rates(program: Path, gguf: Path, threads: int) -> Rates:
    def rate(flags: str) -> float:
        words = f"{flags} -t {threads} -r 2 -o json".split()
        output = subprocess.run([program, "-m", gguf, *words], capture_output=True, check=True)
        return float(json.loads(output.stdout)[0]["avg_ts"])

    return rate(f"-p {PROMPT} -n 0"), rate(f"-p 0 -n {NEW} -d {PROMPT}")


class OwnLoop:
    """What a user writes without a Decoder: each present is fed back as the next past."""

    def __init__(self, run: Callable[[dict[str, Any]], list[Any]], inputs: list[Any]) -> None:
        self.run = run
        self.empty = {
            port.name: np.zeros((1, port.shape[1], 0, 64), np.float32)
            for port in inputs
            if port.name.startswith("past")
        }
        self.pasts: dict[str, Any] = {}
        self.tokens: list[int] = []

    def step(self, ids: list[int]) -> None:
        mask = np.ones((1, len(self.tokens)), np.int64)
        feed = {"input_ids": np.array([ids]), "attention_mask": mask}
        logits, *presents = self.run(feed | self.pasts)
        self.pasts = dict(zip(self.empty, presents, strict=True))
        self.tokens.append(int(np.asarray(logits)[0, -1].argmax()))

    def __call__(self) -> Rates:
        self.pasts, self.tokens = self.empty, IDS.tolist()
        return rates(lambda: self.step(self.tokens), lambda: self.step(self.tokens[-1:]))


def in_turns(
    work: str, rounds: int, ours: Callable[[], Rates], **peers: Callable[[], Rates]
) -> None:
    turns = [[side() for side in (ours, *peers.values())] for _ in range(rounds + 1)][1:]
    for part, name in enumerate(("the prompt", "new tokens")):
        for index, peer in enumerate(peers, 1):
            pairs = [(turn[0][part], turn[index][part]) for turn in turns]
            print(row(f"{work}, {name}", "tokens/s", peer, pairs), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--models", type=Path, default=ROOT / "build/language")
    parser.add_argument("--llama-cpp", type=Path, nargs=2, metavar=("LLAMA_BENCH", "Q4_0_GGUF"))
    arguments = parser.parse_args()
    threads = len(os.sched_getaffinity(0))
    q4, f32 = built(arguments.models, "int4"), built(arguments.models, "fp32")

    config = onnxruntime_genai.Config(str(q4.parent))
    options = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    peers = {"GenAI": partial(genai_rates, onnxruntime_genai.Model(config))}
    if arguments.llama_cpp:
        program, gguf = arguments.llama_cpp
        peers["llama.cpp"] = partial(llama_cpp_rates, program, gguf, threads)
    decoder = tandem.Decoder(tandem.Model.load(q4).compile("cpu"), capacity=256)
    print(HEADER)
    in_turns("4 bits", arguments.rounds, partial(decoder_rates, decoder), **peers)

    plan = tandem.Model.load(f32).compile("cpu")
    session = Programs(ROOT / "build/bin", "cpu", threads).session(f32)
    ours = OwnLoop(lambda feed: plan.run(**feed), session.get_inputs())
    theirs = OwnLoop(partial(session.run, None), session.get_inputs())
    in_turns("f32, a loop over `run`", arguments.rounds, ours, **{"ONNX Runtime": theirs})
    if ours.tokens != theirs.tokens:
        raise SystemExit("Tandem and ONNX Runtime give different tokens")


if __name__ == "__main__":
    main()
