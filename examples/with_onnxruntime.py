"""with_onnxruntime.py data/digits.onnx

A program of ONNX Runtime's that reads a drawn digit. Only `providers` is Tandem's.
"""

import sys

import numpy as np
import onnxruntime
import tandem.ort

DRAWING = "..####.. .....#.. .....#.. ..#####. ...##... ...#.... ...#.... ..##...."

session = onnxruntime.InferenceSession(
    sys.argv[1], providers=[(tandem.ort.register(), {"device": "auto", "check": "1"})]
)
image = np.array([[[[cell == "#" for cell in row] for row in DRAWING.split()]]], np.float32)
(scores,) = session.run(None, {"images": image})
print(f"It is a {scores.argmax()}, says {session.get_providers()[0]}.")
