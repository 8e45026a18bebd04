#!/usr/bin/env python3
"""Writes the small files of tests/data with the formats' own libraries."""

from pathlib import Path

import numpy as np
import onnx
from PIL import Image
from safetensors.numpy import save_file

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests/data"


def main() -> None:
    counting = np.arange(6).reshape(2, 3)
    np.save(DATA / "counting_f32.npy", counting.astype(np.float32))
    np.save(DATA / "counting_i16_fortran_big.npy", np.asfortranarray(counting.astype(">i2")))
    with (DATA / "counting_f16_version3.npy").open("wb") as file:
        np.lib.format.write_array(file, counting.astype(np.float16), version=(3, 0))
    onnx.save_tensor(onnx.numpy_helper.from_array(counting), DATA / "counting_i64.pb")
    tensors = {"a": counting.astype(np.float32), "b": np.array([True, False])}
    save_file(tensors, DATA / "two.safetensors", {"format": "np"})

    cat = Image.open(ROOT / "examples/data/cat.jpg")
    cat.resize((36, 24), Image.Resampling.BILINEAR).save(DATA / "cat_24x36.png")


if __name__ == "__main__":
    main()
