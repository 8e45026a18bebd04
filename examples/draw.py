#!/usr/bin/env python3
"""Makes four views of a photograph in one plan, and draws them side by side.

pip install pillow
python draw.py data/cat.jpg views.png
"""

import sys

import numpy as np
import tandem
from PIL import Image
from tandem import image

SIZE = (160, 240)
YELLOW = np.array([255, 220, 0], np.uint8)


def views(photograph: tandem.Tensor) -> tandem.Tensor:
    small = image.letterbox(photograph, SIZE, antialias=True)
    gray = image.convert_color(small, "rgb", "gray")
    edges = image.canny(image.gaussian_blur(gray, 5), 40, 110)
    panels = [
        small,
        image.convert_color(image.equalize(gray), "gray", "rgb"),
        tandem.where(edges[..., None] > 0, YELLOW, tandem.divide(small, 2)),
        image.warp_perspective(small, [[1.3, 0, 10], [0.2, 1, 0], [0.002, 0, 1]], SIZE, value=255),
    ]
    return tandem.concat(panels, axis=1)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    photograph = np.asarray(Image.open(sys.argv[1]).convert("RGB"))
    plan = tandem.Model.trace(views, photograph).compile("auto")
    Image.fromarray(plan.run(photograph)[0].numpy()).save(sys.argv[2])


if __name__ == "__main__":
    main()
