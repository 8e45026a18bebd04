"""Each way to install runs a whole program, once the sources and the build folder have gone."""

import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from files import DIGITS, ROOT

SEVEN = "It is a 7, and the check passed.\n"
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def sh(*command, cwd="/", **variables):
    # With paths relative to the folder, ccache serves one build from another.
    environment = {**CLEAN, "CCACHE_BASEDIR": "/tmp", "CMAKE_GENERATOR": "Ninja", **variables}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def repository(folder):
    """The working tree, committed to a new repository."""
    listed = sh("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    sh("git", "init", "--initial-branch=main", cwd=folder)
    sh("git", "add", ".", cwd=folder)
    sh("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Copy", cwd=folder)
    return folder


def build_app(folder, source, snippet, *flags):
    """Builds an example with the manual's CMake snippet that starts with some word."""
    manual = (ROOT / "docs/installing.md").read_text()
    (lines,) = re.findall(rf"```cmake\n({snippet}.*?)```", manual, re.DOTALL)
    language = "C" if source.endswith(".c") else "CXX"
    folder.mkdir()
    shutil.copy(ROOT / "examples" / source, folder)
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(app {language})\n"
        f"add_executable(app {source})\n{lines}"
    )
    sh("cmake", "-S", folder, "-B", folder / "build", *flags)
    sh("cmake", "--build", folder / "build", "--parallel", str(os.cpu_count()))
    return folder / "build/app"


def use_prefix(prefix, scratch):
    (pc_file,) = prefix.rglob("tandem.pc")
    flags = sh("pkg-config", "--cflags", "--libs", "tandem", PKG_CONFIG_PATH=pc_file.parent).split()
    for source, compiler in ("digit.cpp", ["c++", "-std=c++20"]), ("digit.c", ["cc"]):
        app = build_app(scratch / source, source, "find_package", f"-DCMAKE_PREFIX_PATH={prefix}")
        assert sh(app, DIGITS) == SEVEN
        sh(*compiler, ROOT / "examples" / source, *flags, "-o", scratch / "plain")
        assert sh(scratch / "plain", DIGITS, LD_LIBRARY_PATH=pc_file.parents[1]) == SEVEN
    sh(prefix / "bin/tandem", "check", DIGITS, "--device", "cpu")
    assert "not found" not in sh("ldd", pc_file.parents[1] / "libtandem_ort.so")
    assert "tandem::ort" in (pc_file.parents[1] / "cmake/tandem/tandem-targets.cmake").read_text()


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """Installed folders that have since been moved, the .deb and the tarball."""
    root = tmp_path_factory.mktemp("packages")
    source, build = repository(root / "source"), root / "source/build"
    for kind, shared in ("static", "OFF"), ("shared", "ON"):
        sh("cmake", "-S", source, "-B", build, f"-DBUILD_SHARED_LIBS={shared}")
        sh("cmake", "--build", build, "--parallel", str(os.cpu_count()))
        sh("cmake", "--install", build, "--prefix", root / "first")
        (root / "first").rename(root / kind)
    sh("cpack", cwd=build)
    for package in [*build.glob("*.deb"), *build.glob("*.tar.gz")]:
        shutil.copy(package, root)
    shutil.rmtree(source)
    return root


@pytest.mark.parametrize("kind", ["shared", "static"])
def test_an_installed_folder(packages, kind, tmp_path):
    assert bool(list((packages / kind).rglob("libtandem.a"))) == (kind == "static")
    use_prefix(packages / kind, tmp_path)


def test_the_shared_library_has_a_version_and_exports_only_the_headers_names(packages):
    (library,) = (packages / "shared").rglob("libtandem.so")
    assert re.search(r"SONAME +libtandem\.so\.\d+\.\d+\n", sh("objdump", "-p", library))
    headers = "".join(file.read_text() for file in (packages / "shared").glob("include/tandem/*"))
    public = set(re.findall(r"\w+", re.sub(r".*TANDEM_HIDDEN.*|//.*", "", headers)))
    symbols = sh("nm", "-DC", "--defined-only", "--format=just-symbols", library).splitlines()
    assert len(symbols) > 150
    for symbol in symbols:
        name = re.split(r"[(\[]", symbol)[0].split()[-1]
        assert name.startswith("tandem") and set(re.findall(r"\w+", name)) <= public, symbol


def test_the_deb(packages, tmp_path):
    (deb,) = packages.glob("*.deb")
    assert "libfmt" in sh("dpkg-deb", "--field", deb, "Depends")
    assert "opencl" not in sh("dpkg-deb", "--field", deb, "Depends")
    sh("dpkg-deb", "--extract", deb, tmp_path / "root")
    use_prefix(tmp_path / "root/usr", tmp_path)


def test_the_tarball(packages, tmp_path):
    (tarball,) = packages.glob("*.tar.gz")
    shutil.unpack_archive(tarball, tmp_path / "root")
    use_prefix(next((tmp_path / "root").iterdir()), tmp_path)


def test_fetch_content(tmp_path):
    source = repository(tmp_path / "source")
    flags = [f"-DTANDEM_URL=file://{source}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    app = build_app(tmp_path / "app", "digit.cpp", "include", *flags)
    build = app.parent
    commands = (build / "compile_commands.json").read_text()
    (own,) = re.findall(r'"command": "\S+ (.*) -o \S*app\.dir', commands)
    assert [flag for flag in own.split() if not flag.startswith("-I")] == ["-std=gnu++20"]
    assert "tandem_cli" not in commands and "tests" not in commands
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (build / "CMakeCache.txt").read_text()
    sh("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()

    moved = shutil.copy(app, tmp_path / "moved")
    shutil.rmtree(source)
    shutil.rmtree(build)
    assert sh(moved, DIGITS) == SEVEN


MAIN_JOB = f"""
import numpy, tandem, tandem.testing
images, expected = (numpy.load(f"{ROOT}/tests/data/digits_{{n}}.npy") for n in ("images", "logits"))
plan = tandem.Model.load("{DIGITS}").compile("auto")
assert numpy.allclose(plan.run(images)[0], expected, atol=1e-4)
assert tandem.check(plan, images).passed
"""


def use_python(folder, requirement):
    venv.create(folder, with_pip=True)
    sh(folder / "bin/pip", "install", requirement)
    return folder / "bin/python"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    root = tmp_path_factory.mktemp("wheel")
    sh(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", root, repository(root / "source"))
    shutil.rmtree(root / "source")
    (built,) = root.glob("*.whl")
    return built


def test_the_wheel_in_a_new_environment_with_no_opencl(wheel, tmp_path):
    python = use_python(tmp_path, wheel)
    sh(python, "-c", MAIN_JOB, TANDEM_OPENCL_LIBRARY="absent.so")
    assert "absent.so" in sh(tmp_path / "bin/tandem", "devices", TANDEM_OPENCL_LIBRARY="absent.so")
    names = zipfile.ZipFile(wheel).namelist()
    assert {"tandem/py.typed", "tandem/_core.pyi"} <= set(names)
    licensed = set(re.findall(r"licenses/others/(\w+)/\w", " ".join(names)))
    assert {"fmt", "libjpeg", "libpng", "nanobind", "onnxruntime", "tbb", "xsimd"} <= licensed

    (package,) = tmp_path.glob("lib/*/site-packages/tandem")
    everywhere = {"libc", "libm", "libstdc++", "libgcc_s", "libz", "libdl", "libpthread"}
    for binary in package / "bin/tandem", *package.rglob("*.so"):
        for name, path in re.findall(r"(\S+)\.so\S* => (\S+)", sh("ldd", binary)):
            assert name in everywhere or Path(path).is_relative_to(tmp_path), path


def test_the_readmes_lines_for_onnx_runtime_with_the_wheel(wheel, tmp_path):
    python = use_python(tmp_path / "venv", f"{wheel}[ort]")
    shutil.copy(DIGITS, tmp_path / "model.onnx")
    (lines,) = re.findall(
        r"```python\n(import onnxruntime.*?)```", (ROOT / "README.md").read_text(), re.S
    )
    script = f"""{MAIN_JOB}array = images\n{lines}
assert session.get_providers()[0] == "TandemExecutionProvider"
assert numpy.allclose(outputs[0], expected, atol=1e-4)"""
    sh(python, "-c", script, cwd=tmp_path)


@pytest.mark.parametrize("first", ["tandem", "torch, onnx, onnxruntime, openvino"])
def test_the_wheel_lives_with_other_runtimes(wheel, first, tmp_path):
    sh(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path, wheel)
    script = f"""import {first}{MAIN_JOB}
import onnx, onnxruntime, openvino, torch
assert tandem.__file__.startswith("{tmp_path}")
data = onnx.load("{DIGITS}").SerializeToString()
results = [
    onnxruntime.InferenceSession(data).run(None, {{plan.model.inputs[0].name: images}})[0],
    openvino.compile_model("{DIGITS}", "CPU", {{"INFERENCE_PRECISION_HINT": "f32"}})(images)[0],
    torch.from_dlpack(plan.run(torch.from_numpy(images))[0]),
]
assert all(numpy.allclose(result, expected, atol=1e-4) for result in results)"""
    sh(sys.executable, "-c", script, PYTHONPATH=tmp_path)


def test_pip_installs_from_git(tmp_path):
    python = use_python(tmp_path / "venv", f"git+file://{repository(tmp_path / 'source')}")
    shutil.rmtree(tmp_path / "source")
    sh(python, "-c", MAIN_JOB)
    sh(tmp_path / "venv/bin/tandem", "check", DIGITS, "--device", "cpu")
