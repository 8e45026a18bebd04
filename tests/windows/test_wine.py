"""The Windows build and its .zip, under Wine. `make test-windows` builds them first."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import networks
import numpy as np
import onnx
import pytest
from files import DIGITS, PROGRAMS, ROOT

BUILD = PROGRAMS.parent
BUILT = BUILD / "windows/bin"
JAPANESE = "模型 テスト"


def wine(*command, code=0, cwd=None, **variables):
    own = {name: value for name, value in os.environ.items() if name != "TANDEM_CACHE_DIR"}
    own |= {"WINEPREFIX": str(BUILD / "wine"), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        ["wine", *command], env=own | variables, cwd=cwd, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def unzipped(tmp_path_factory):
    root = tmp_path_factory.mktemp("zip")
    (archive,) = BUILD.glob("packages/*-windows-*.zip")
    zipfile.ZipFile(archive).extractall(root)
    return root / archive.stem


@pytest.fixture
def command(unzipped):
    return unzipped / "bin/tandem.exe"


@pytest.mark.parametrize(
    ("program", "only"),
    [("conformance_tests", "-opencl.*"), ("node_tests", "cpu.*"), ("unit_tests", "-*opencl")],
)
def test_suite(program, only, record_property):
    output = wine(BUILT / f"{program}.exe", f"--gtest_filter={only}", "--gtest_brief=1")
    (passed,) = (line for line in output.splitlines() if line.startswith("[  PASSED  ]"))
    record_property(program, passed)


def test_resnet50_gives_linuxs_result(command, tmp_path, record_property):
    model = networks.export("resnet50", BUILD / "models")
    np.save(tmp_path / "x.npy", networks.example("resnet50", 2).numpy())
    flags = [model, "-i", tmp_path / "x.npy", "--device", "cpu"]
    wine(command, "run", *flags, "-o", tmp_path / "windows")
    subprocess.run([PROGRAMS / "tandem", "run", *flags, "-o", tmp_path / "linux"], check=True)
    actual, expected = (np.load(tmp_path / name / "output_0.npy") for name in ("windows", "linux"))
    bound = json.loads(wine(command, "check", *flags, "--json"))["steps"][-1]["bound"]
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    record_property("difference and bound", (float(error), bound))
    assert error <= bound


def test_a_folder_with_a_japanese_name(command, tmp_path):
    folder = tmp_path / JAPANESE
    folder.mkdir()
    onnx.save(onnx.load(DIGITS), folder / "数字.onnx", save_as_external_data=True, location="重み")
    shutil.copy(ROOT / "examples/data/digit_two.png", folder / "二.png")
    (folder / "名.txt").write_text("\n".join("零一二三四五六七八九"), encoding="utf-8")
    flags = ["-i", folder / "二.png", "--labels", folder / "名.txt", "-o", folder / "結果"]
    assert "%  二\n" in wine(command, "run", folder / "数字.onnx", *flags, "--device", "cpu")
    assert np.load(folder / "結果/output_0.npy").argmax() == 2
    wine(command, "check", folder / "数字.onnx", "--device", "cpu", "--html", folder / "頁.html")
    assert "数字.onnx" in (folder / "頁.html").read_text(encoding="utf-8")
    assert f"{JAPANESE}/無.onnx: cannot open" in wine(command, "info", folder / "無.onnx", code=2)


def test_opencl_through_wine_keeps_its_cache(command, tmp_path):
    if '"opencl:0"' not in wine(command, "devices", "--json"):
        pytest.skip("Wine finds no OpenCL device")
    cache = {"TANDEM_CACHE_DIR": str(tmp_path / JAPANESE)}
    wine(command, "check", DIGITS, "--no-fallback", **cache)
    again = wine(command, "bench", DIGITS, "--device", "opencl", "--runs", "1", "--json", **cache)
    assert json.loads(again)["programs_built"] == 0
    assert list((tmp_path / JAPANESE).glob("programs/*.program"))


@pytest.mark.parametrize("source", ["digit.c", "digit.cpp"])
def test_a_program_builds_against_the_zip(unzipped, source, tmp_path):
    compiler = "x86_64-w64-mingw32-" + ("gcc-posix" if source.endswith(".c") else "g++-posix")
    standard = "-std=c99" if source.endswith(".c") else "-std=c++20"
    flags = [standard, f"-I{unzipped}/include", f"-L{unzipped}/lib", "-ltandem"]
    program = tmp_path / "app.exe"
    subprocess.run([compiler, ROOT / "examples" / source, *flags, "-o", program], check=True)
    assert "It is a 7" in wine(program, DIGITS, WINEPATH=str(unzipped / "bin"))


def test_the_provider_in_microsofts_build_of_onnx_runtime(unzipped, tmp_path):
    fetch = ["install", "--quiet", "--no-deps", "--platform", "win_amd64", "--only-binary", ":all:"]
    subprocess.run(
        [sys.executable, "-m", "pip", *fetch, "--target", tmp_path, "onnxruntime==1.24.*"],
        check=True,
    )
    folder = tmp_path / "onnxruntime/capi"
    (compiled,) = (BUILD / "windows/examples").rglob("with_onnxruntime.cpp.obj")
    link = [compiled, folder / "onnxruntime.dll", "-o", folder / "app.exe"]
    subprocess.run(["x86_64-w64-mingw32-g++-posix", *link], check=True)
    plugin = unzipped / "bin/libtandem_ort.dll"
    assert "It is a 7" in wine(folder / "app.exe", plugin, DIGITS, WINEPATH=str(plugin.parent))
