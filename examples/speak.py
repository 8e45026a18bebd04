#!/usr/bin/env python3
"""Says some English with a Piper voice, into a WAV file. It needs espeak-ng for the phonemes.

pip install huggingface_hub
python speak.py "The birch canoe slid on the smooth planks." canoe.wav
"""

import json
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import tandem
from huggingface_hub import hf_hub_download

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def clauses_of(text: str, language: str) -> list[str]:
    command = ["espeak-ng", "-q", "--ipa", "--stdin", "-v", language]
    return subprocess.check_output(command, input=text, encoding="utf-8").strip().splitlines()


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    config = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_bytes())
    numbers, settings = config["phoneme_id_map"], config["inference"]
    scales = np.array(
        [settings[name] for name in ("noise_scale", "length_scale", "noise_w")], np.float32
    )
    plan = tandem.Model.load(hf_hub_download(REPOSITORY, VOICE)).compile("auto")
    clauses = clauses_of(sys.argv[1], config["espeak"]["voice"])

    with wave.open(sys.argv[2], "wb") as file:
        file.setparams((1, 2, config["audio"]["sample_rate"], 0, "NONE", ""))
        for clause in clauses:
            # The voice was trained with a start, an end, and a blank between any two phonemes.
            ids = [n for symbol in "_".join(f"^{clause}.$") for n in numbers.get(symbol, [])]
            (audio,) = plan.run(np.array([ids], np.int64), np.array([len(ids)], np.int64), scales)
            file.writeframes((audio.numpy().clip(-1, 1) * 32767).astype("<i2").tobytes())


if __name__ == "__main__":
    main()
