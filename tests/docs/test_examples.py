"""The programs in examples/."""

import subprocess

import pytest
from files import DIGITS, PROGRAMS, ROOT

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
