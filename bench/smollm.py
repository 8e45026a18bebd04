"""SmolLM2-135M, as onnxruntime-genai's builder writes it."""

import subprocess
import sys
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def built(folder: Path, precision: str) -> Path:
    model = folder / precision / "model.onnx"
    if not model.exists():
        builder = (sys.executable, "-m", "onnxruntime_genai.models.builder")
        flags = f"-m {MODEL} -p {precision} -e cpu --extra_options hf_token=false".split()
        subprocess.run([*builder, "-o", model.parent, "-c", folder / "hub", *flags], check=True)
    return model
