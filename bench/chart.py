#!/usr/bin/env python3
"""Draws the charts of docs/performance.md from its tables."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"


def speeds(work: str, peer: str) -> dict[str, float]:
    """The networks' rows whose work ends so, by the rest of their names."""
    row = rf"^\| (.+), {work} \| .+ \| (?:{peer}) .+ \| ([\d.]+)x \|$"
    text = (DOCS / "performance.md").read_text().partition("\n## Language models")[0]
    return {name: float(speed) for name, speed in re.findall(row, text, re.MULTILINE)}


def draw(file: str, title: str, series: dict[str, dict[str, float]]) -> None:
    figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
    height = 0.8 / len(series)
    for index, (label, bars) in enumerate(series.items()):
        places = [i - 0.4 + (index + 0.5) * height for i in range(len(bars))]
        axes.bar_label(axes.barh(places, list(bars.values()), height, label=label), fmt=" %.2f")
        axes.set_yticks(range(len(bars)), list(bars))
    axes.axvline(1, color="black", linewidth=0.8, zorder=0)
    axes.invert_yaxis()
    axes.set_xlabel(title)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(DOCS / file, dpi=110)


def main() -> None:
    draw(
        "cpu-speed.png",
        "Tandem's speed over the faster of ONNX Runtime and OpenVINO, on two Zen 5 cores",
        {"f32": speeds("batch 1", "ONNX Runtime|OpenVINO")},
    )
    draw(
        "gpu-speed.png",
        "Tandem's speed over torch.compile's with CUDA graphs, on an H100",
        {precision: speeds(precision, "torch.compile") for precision in ("f32", "f16")},
    )


if __name__ == "__main__":
    main()
