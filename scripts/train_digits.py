#!/usr/bin/env python3
"""Trains the small model that the demo uses with no network, and writes its files.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and
C. Kaynak, UCI Machine Learning Repository, CC BY 4.0).
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

ROOT = Path(__file__).parents[1]
NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def layer(inputs: int, outputs: int, kernel: int, groups: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def train(images: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    features = [layer(1, 16, 3), layer(16, 32, 3), nn.MaxPool2d(2)]
    features += [layer(32, 32, 3, groups=32), layer(32, 64, 1)]
    network = nn.Sequential(*features, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))
    optimiser = torch.optim.AdamW(network.parameters(), lr=3e-3)
    for _ in range(30):
        for batch in torch.randperm(len(images)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimiser.step()
    return network.eval()


def export(network: nn.Module, example: torch.Tensor, path: Path) -> None:
    names = {"input_names": ["images"], "output_names": ["logits"]}
    shapes = ({0: "batch"},)
    torch.onnx.export(
        network, (example,), path, dynamic_shapes=shapes, external_data=False, **names
    )
    model = onnx.load(path)
    graph = model.graph
    # The exporter's notes hold stack traces with local paths.
    for part in (graph, *graph.node, *graph.value_info, *graph.initializer, *graph.input):
        del part.metadata_props[:]
    onnx.save(model, path)


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    pixels = np.round(digits.images * 255 / 16).astype(np.uint8)
    seen, unseen, seen_labels, unseen_labels = train_test_split(
        pixels, digits.target, random_state=0
    )
    network = train(torch.from_numpy(seen)[:, None] / 255, torch.from_numpy(seen_labels))

    images = torch.from_numpy(unseen)[:, None] / 255
    with torch.no_grad():
        logits = network(images).numpy()
    print(
        f"accuracy on {len(unseen)} unseen digits: {(logits.argmax(1) == unseen_labels).mean():.1%}"
    )

    data = ROOT / "examples/data"
    export(network, images[:2], data / "digits.onnx")
    (data / "digits.txt").write_text("".join(f"{name}\n" for name in NAMES))
    Image.fromarray(unseen[0]).save(data / f"digit_{NAMES[unseen_labels[0]]}.png")
    np.save(ROOT / "tests/data/digits_images.npy", images[:3].numpy())
    np.save(ROOT / "tests/data/digits_logits.npy", logits[:3])


if __name__ == "__main__":
    main()
