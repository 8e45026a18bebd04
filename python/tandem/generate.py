"""Streams a language model's answer to a prompt. It needs `pip install tandem-compute[generate]`.

python -m tandem.generate MODEL "a prompt"
"""

import argparse
import json
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import tandem

try:
    import jinja2.sandbox
    import tokenizers.decoders
except ImportError as missing:
    raise SystemExit(f"{missing}: pip install 'tandem-compute[generate]'") from None

# The first that a folder has is taken. Those in 16 bits can overflow, so they come late.
FILES = [
    f"{stem}{form}.onnx"
    for form in ("_q4", "", "_q4f16", "_fp16", "_quantized")
    for stem in ("model", "decoder_model_merged")
]


class UsageError(Exception):
    """Its message says all that a user needs."""


def choose_file(names: list[str], wanted: str | None) -> str:
    """One of the paths within a folder or a repository."""
    models = sorted(name for name in names if name.endswith(".onnx"))
    for usual in [wanted] if wanted else FILES:
        found = [name for name in models if name == usual or name.endswith(f"/{usual}")]
        if len(found) == 1 or usual in found:
            return usual if usual in found else found[0]
    if len(models) == 1 and not wanted:
        return models[0]
    if not models:
        raise UsageError("it has no .onnx file; export one with Optimum or onnxruntime-genai")
    raise UsageError(f"choose one of its models with --file: {', '.join(models)}")


def fetch(name: str, wanted: str | None) -> Path:
    """A model's file, from a path or from the Hugging Face hub."""
    path = Path(name)
    if path.is_file():
        return path
    if path.is_dir():
        names = [file.relative_to(path).as_posix() for file in path.rglob("*.onnx")]
        return path / choose_file(names, wanted)
    import huggingface_hub

    try:
        chosen = choose_file(huggingface_hub.list_repo_files(name), wanted)
        patterns = [f"{chosen}*", "*.json", "*.jinja"]
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns)) / chosen
    except (OSError, ValueError) as error:
        raise UsageError(f"it is no file or folder, and the hub says: {error}") from None


def beside(model: Path, name: str) -> Path | None:
    return next(
        (
            path
            for folder in (model.parent, model.parent.parent)
            if (path := folder / name).exists()
        ),
        None,
    )


def settings_beside(model: Path, name: str) -> dict[str, Any]:
    path = beside(model, name)
    try:
        return dict(json.loads(path.read_bytes())) if path else {}
    except (TypeError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None


class Vocabulary:
    """A model's tokenizer, with its special tokens and its chat template."""

    def __init__(self, model: Path) -> None:
        path = beside(model, "tokenizer.json")
        if not path:
            raise UsageError("there is no tokenizer.json beside it")
        self.tokenizer = tokenizers.Tokenizer.from_file(str(path))
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        settings = settings_beside(model, "tokenizer_config.json")
        self.special = {
            key: value["content"] if isinstance(value, dict) else value
            for key, value in settings.items()
            if key.endswith("_token") and isinstance(value, dict | str)
        }
        file = beside(model, "chat_template.jinja")
        template = file.read_text("utf-8-sig") if file else settings.get("chat_template")
        if isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}.get("default")
        self.template: str | None = template

    def end_tokens(self) -> list[int]:
        token = self.tokenizer.token_to_id(self.special.get("eos_token", ""))
        return [] if token is None else [token]

    def encode(self, prompt: str, system: str | None, raw: bool) -> list[int]:
        if raw or not self.template:
            if system:
                raise UsageError("--system needs a chat template")
            return list(self.tokenizer.encode(prompt).ids)

        def refuse(message: str) -> NoReturn:
            raise UsageError(f"its chat template says: {message}")

        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        turns = [("system", system)] if system else []
        text = sandbox.from_string(self.template).render(
            messages=[{"role": role, "content": said} for role, said in [*turns, ("user", prompt)]],
            add_generation_prompt=True,
            raise_exception=refuse,
            strftime_now=datetime.now().strftime,
            **self.special,
        )
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def pieces(self, tokens: Iterator[int]) -> Iterator[str]:
        """Text, as soon as its characters are whole."""
        stream = tokenizers.decoders.DecodeStream(skip_special_tokens=True)
        return (piece for token in tokens if (piece := stream.step(self.tokenizer, token)))


def answer(arguments: argparse.Namespace) -> Iterator[str]:
    file = fetch(arguments.model, arguments.file)
    vocabulary = Vocabulary(file)
    prompt = vocabulary.encode(arguments.prompt, arguments.system, arguments.raw)
    plan = tandem.Model.load(file).compile(arguments.device, arguments.precision)
    decoder = tandem.Decoder(plan, capacity=len(prompt) + max(arguments.max_new_tokens, 0))
    tokens = decoder.generate(
        prompt,
        arguments.max_new_tokens,
        stop=decoder.end_tokens + vocabulary.end_tokens(),
        temperature=arguments.temperature,
        top_k=arguments.top_k,
        top_p=arguments.top_p,
        repetition_penalty=arguments.repetition_penalty,
        seed=arguments.seed,
    )
    return vocabulary.pieces(tokens)


def main() -> None:
    parser = argparse.ArgumentParser("python -m tandem.generate", description=__doc__.split(".")[0])
    parser.add_argument("model", help="an .onnx file, a folder, or a name on the Hugging Face hub")
    parser.add_argument("prompt")
    parser.add_argument("--file", help="which of several .onnx files (default: 4 bits if it can)")
    parser.add_argument("--system", help="a system message")
    parser.add_argument("--raw", action="store_true", help="leave out the chat template")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="f32", choices=["f32", "tf32", "f16", "bf16"])
    parser.add_argument("--max-new-tokens", type=int, default=256)
    parser.add_argument("--temperature", type=float, help="(default: greedy)")
    parser.add_argument("--top-k", type=int)
    parser.add_argument("--top-p", type=float)
    parser.add_argument("--repetition-penalty", type=float)
    parser.add_argument("--seed", type=int)
    arguments = parser.parse_args()
    try:
        for piece in answer(arguments):
            print(piece, end="", flush=True)
        print()
    except (UsageError, jinja2.TemplateError) as error:
        parser.exit(2, f"tandem: {arguments.model}: {error}\n")
    except tandem.Error as error:
        parser.exit(2, f"tandem: {error}\n")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
