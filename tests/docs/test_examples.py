"""The programs in examples/."""

import subprocess
import sys

import numpy as np
import pytest
from files import DIGITS, PROGRAMS, ROOT
from PIL import Image

SEVEN = "It is a 7, and the check passed."
PICTURE = [ROOT / "examples/data/digit_two.png", ROOT / "examples/data/digits.txt"]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("eager", [], "1 12 0 16 on "),
        ("traced", [], "0 1 1 0 "),
        ("digit", [DIGITS], SEVEN),
        ("digit_c", [DIGITS], SEVEN),
        ("classify", [DIGITS, *PICTURE], "%  two\n"),
        ("cross_check_test", [], "[  PASSED  ]"),
    ],
)
def test_an_example_gives_its_result(name, arguments, expected):
    output = subprocess.check_output([PROGRAMS / name, *arguments], text=True)
    if "SKIPPED" in output:
        pytest.skip("there is no OpenCL device")
    assert expected in output


def test_the_manuals_picture_is_what_its_example_draws(tmp_path):
    drawn = tmp_path / "views.png"
    subprocess.run(
        [sys.executable, "draw.py", "data/cat.jpg", drawn], cwd=ROOT / "examples", check=True
    )
    # JPEG decoders differ a little.
    assert (
        np.abs(np.asarray(Image.open(drawn), int) - Image.open(ROOT / "docs/views.png")).mean() < 1
    )
