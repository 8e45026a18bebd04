#!/usr/bin/env python3
"""Classifies a folder of images on a Ray cluster, and writes each one's class to a CSV file.

pip install "ray[data]" pillow
python ray_batch.py data/digits.onnx FOLDER classes.csv

Ray joins the cluster that RAY_ADDRESS names, or starts one on this machine. Every worker must be
able to read the folder. The model is sent to them, and if one dies, its batches are run again.
"""

import argparse
import csv
import io
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import ray
import tandem
from numpy.typing import NDArray
from PIL import Image

Batch = dict[str, NDArray[Any]]


class Classifier:
    """One worker. "auto" is the best device of the machine that it finds itself on."""

    def __init__(self, model: tandem.Model, mean: list[float], std: list[float]) -> None:
        self.plan = model.compile("auto")
        self.mean = np.array(mean, np.float32).reshape(-1, 1, 1)
        self.std = np.array(std, np.float32).reshape(-1, 1, 1)
        shape: Any = model.inputs[0].shape
        self.mode = "L" if shape[1] == 1 else "RGB"
        self.size = (shape[3], shape[2])
        self.takes_batches = not isinstance(shape[0], int)

    def pixels(self, contents: bytes) -> NDArray[np.float32]:
        image = Image.open(io.BytesIO(contents)).convert(self.mode).resize(self.size)
        planes = np.atleast_3d(np.asarray(image, np.float32)).transpose(2, 0, 1)
        return np.asarray((planes / 255 - self.mean) / self.std, np.float32)

    def __call__(self, batch: Batch) -> Batch:
        images = np.stack([self.pixels(contents) for contents in batch["bytes"]])
        parts = [images] if self.takes_batches else np.split(images, len(images))
        scores = np.concatenate([self.plan.run(part)[0].numpy() for part in parts])
        worker = f"{self.plan.device.info.id} in process {os.getpid()}"
        return {
            "path": batch["path"],
            "class": scores.argmax(axis=1),
            "worker": np.full(len(images), worker),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, help="an ONNX classifier of NCHW images of one size")
    parser.add_argument("folder", type=Path)
    parser.add_argument("results", type=Path, help="a new CSV file")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--mean", type=float, nargs="+", default=[0.0])
    parser.add_argument("--std", type=float, nargs="+", default=[1.0])
    options = parser.parse_args()
    if options.results.exists():
        sys.exit(f"{options.results} is there already")

    images = ray.data.read_binary_files(
        str(options.folder.resolve()), include_paths=True, file_extensions=["png", "jpg", "jpeg"]
    )
    classes = images.map_batches(
        Classifier,
        fn_constructor_args=(tandem.Model.load(options.model), options.mean, options.std),
        batch_size=options.batch,
        compute=ray.data.ActorPoolStrategy(size=options.workers),
    )
    with options.results.open("w", newline="", buffering=1) as file:
        writer = csv.DictWriter(file, ["path", "class", "worker"])
        writer.writeheader()
        writer.writerows(classes.iter_rows())


if __name__ == "__main__":
    main()
