"""Published text-to-speech files, with their inputs for ten of the Harvard sentences."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

Feeds = dict[str, Any]

PIPER = "rhasspy/piper-voices"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
KOKORO_DECIBELS = 6  # Two sentences are about 16 apart.

# As phonemes. No two have the same length.
# ruff: noqa: RUF001
SENTENCES = [
    "ðə bˈɜːtʃ kənˈuː slˈɪd ɔnðə smˈuːð plˈæŋks.",
    "ɡlˈuː ðə ʃˈiːt tə ðə dˈɑːɹk blˈuː bˈækɡɹaʊnd.",
    "ɪts ˈiːzi tə tˈɛl ðə dˈɛpθ əvə wˈɛl.",
    "ðiːz dˈeɪz ɐ tʃˈɪkɪn lˈɛɡ ɪz ɐ ɹˈɛɹ dˈɪʃ.",
    "ɹˈaɪs ɪz ˈɔfən sˈɜːvd ɪn ɹˈaʊnd bˈoʊlz.",
    "ðə dʒˈuːs ʌv lˈɛmənz mˌeɪks fˈaɪn pˈʌntʃ, ænd ðə bˈɑːks wʌz θɹˈoʊn bᵻsˌaɪd ðə pˈɑːɹkt tɹˈʌk.",
    "ðə hˈɑːɡz wɜː fˈɛd tʃˈɑːpt kˈɔːɹn ænd ɡˈɑːɹbɪdʒ.",
    "fˈoːɹ ˈaʊɚz ʌv stˈɛdi wˈɜːk fˈeɪst ˌʌs, ænd ðə bˈɔɪ wʌz ðˈɛɹ wɛn ðə sˈʌn ɹˈoʊz.",
    "ɐ lˈɑːɹdʒ sˈaɪz ɪn stˈɑːkɪŋz ɪz hˈɑːɹd tə sˈɛl.",
    "ɐ ɹˈɑːd ɪz jˈuːzd tə kˈætʃ pˈɪŋk sˈæmən.",
]


def json_of(repository: str, name: str) -> Any:
    return json.loads(Path(hf_hub_download(repository, name)).read_bytes())


def piper(voice: str = PIPER_VOICE) -> tuple[Path, list[Feeds]]:
    """With both noise scales at 0, so that every runtime says the same."""
    numbers = json_of(PIPER, f"{voice}.json")["phoneme_id_map"]
    feeds: list[Feeds] = []
    for sentence in SENTENCES:
        ids = [numbers[symbol][0] for symbol in "_".join(f"^{sentence}$")]
        scales = np.array([0, 1, 0], np.float32)
        feeds.append(
            {"input": np.array([ids], np.int64), "input_lengths": np.array([len(ids)], np.int64)}
        )
        feeds[-1]["scales"] = scales
    return Path(hf_hub_download(PIPER, voice)), feeds


def kokoro(form: str = "") -> tuple[Path, list[Feeds]]:
    """With a seeded voice. Most make waveforms far past 1, and this one hardly does."""
    numbers = json_of(KOKORO, "tokenizer.json")["model"]["vocab"]
    style = np.random.default_rng(5).normal(0, 0.25, (1, 256)).astype(np.float32)
    feeds = [
        {"input_ids": np.array([[0, *map(numbers.get, sentence), 0]], np.int64), "style": style}
        | {"speed": np.array([1], np.float32)}
        for sentence in SENTENCES
    ]
    return Path(hf_hub_download(KOKORO, f"onnx/model{form}.onnx")), feeds


def spectrogram(waveform: Any) -> Any:
    """Decibels in 32 bands, for each of Kokoro's frames."""
    powers = np.abs(np.fft.rfft(waveform.reshape(-1, 600) * np.hanning(600))) ** 2
    return 10 * np.log10(powers[:, :288].reshape(-1, 32, 9).sum(2) + 1e-6)


def decibels_apart(actual: Any, expected: Any, *durations: Any) -> float:
    """Kokoro's waveform takes the phase of rounding noise, so only its spectrogram can agree.

    With each side's frames for each phoneme, the frames that only one side has are left out.
    """
    sides = [spectrogram(actual), spectrogram(expected)]
    counts = [np.maximum(frames.ravel(), 1).astype(int) for frames in durations]
    for i, own in enumerate(counts):
        kept = [np.arange(n) < both for n, both in zip(own, np.minimum(*counts), strict=True)]
        sides[i] = sides[i][np.concatenate(kept)]
    return float(np.abs(sides[0] - sides[1]).mean())
