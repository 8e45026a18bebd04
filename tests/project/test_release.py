"""The last release's examples, built against today's headers and library."""

import os
import subprocess
import sys

import pytest
import tandem
from files import PROGRAMS, ROOT

RELEASE = "5a60bb8844264251c3717f332356d09a90707ded"
LIBRARIES = (PROGRAMS / "../lib").resolve()
SEVEN = "It is a 7, and the check passed."
PICTURE = ["data/digits.onnx", "data/digit_two.png", "data/digits.txt"]
WITH_PICTURES = ["resnet.cpp", "pictures.cpp", "-I../cli/pictures", "-lpng", "-ljpeg", "-lfmt"]
WITH_GTEST = ['-DMODEL_FILE="data/digits.onnx"', "-lgtest_main", "-lgtest"]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    archive = subprocess.run(
        ["git", "archive", RELEASE, "examples", "cli/pictures"], cwd=ROOT, capture_output=True
    )
    if archive.returncode != 0:
        pytest.skip("this copy has no git history")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    includes = [f'#include "{path}"\n' for path in folder.glob("cli/pictures/*.cpp")]
    (folder / "examples/pictures.cpp").write_text("".join(includes))
    return folder / "examples"


@pytest.mark.parametrize(
    ("source", "flags", "arguments", "expected"),
    [
        ("eager.cpp", [], [], "1 12 0 16 on "),
        ("traced.cpp", [], [], "0 1 1 0 "),
        ("digit.cpp", [], ["data/digits.onnx"], SEVEN),
        ("digit.c", [], ["data/digits.onnx"], SEVEN),
        ("classify.cpp", WITH_PICTURES, PICTURE, "%  two\n"),
        ("own_kernel.cpp", [], [], "cross-check passed"),
        ("cross_check_test.cpp", WITH_GTEST, [], "[  PASSED  ]"),
    ],
)
def test_a_program_builds_and_gives_its_result(examples, source, flags, arguments, expected):
    if not (LIBRARIES / "libtandem.so").exists():
        pytest.skip("the library is static")
    if source in ("own_kernel.cpp", "cross_check_test.cpp") and len(tandem.devices()) == 1:
        pytest.skip("there is no OpenCL device")
    compiler = (
        [os.environ.get("CC", "cc")]
        if source.endswith(".c")
        else [os.environ.get("CXX", "c++"), "-std=c++20"]
    )
    headers = [f"-I{ROOT / folder}/include" for folder in ("api", "common")]
    library = [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-ltandem"]
    subprocess.run([*compiler, source, *flags, *headers, *library], cwd=examples, check=True)
    output = subprocess.check_output(["./a.out", *arguments], cwd=examples, text=True)
    assert expected in output


def test_a_script_runs(examples):
    subprocess.run([sys.executable, "draw.py", "data/cat.jpg", "out.png"], cwd=examples, check=True)
    assert (examples / "out.png").read_bytes().startswith(b"\x89PNG")
