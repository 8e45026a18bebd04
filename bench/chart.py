#!/usr/bin/env python3
"""Draws docs/gpu-speed.png from the rows of docs/performance.md whose peer is torch.compile."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| (.+), (f32|f16) \| .+ \| torch\.compile .+ \| ([\d.]+)x \|$", re.MULTILINE)


def main() -> None:
    rows = ROW.findall((DOCS / "performance.md").read_text())
    figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
    for precision, shift in (("f32", -0.2), ("f16", 0.2)):
        speeds = {work: float(speed) for work, own, speed in rows if own == precision}
        places = [i + shift for i in range(len(speeds))]
        axes.bar_label(axes.barh(places, list(speeds.values()), 0.4, label=precision), fmt=" %.2f")
        axes.set_yticks(range(len(speeds)), list(speeds))
    axes.axvline(1, color="black", linewidth=0.8, zorder=0)
    axes.invert_yaxis()
    axes.set_xlabel("Tandem's speed over torch.compile's with CUDA graphs, on an H100")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(DOCS / "gpu-speed.png", dpi=110)


if __name__ == "__main__":
    main()
