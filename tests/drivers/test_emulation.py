"""The kernels for matrix units and image objects, on a CPU driver that poses as their GPUs."""

import os
from pathlib import Path

import pytest
from files import PROGRAMS, ROOT
from gpu_compilers import TARGETS
from kernel_report import model_of

PRODUCTS = (
    "f16_matmul* f16_epilogues f16_conv* f16_ragged_conv bf16_matmul_variants integer_matmul*"
)
PRODUCTS += " integer_conv* integer_large_sums integer_stem exact_int8_product quantized_residual"
ATTENTION = "f16_attention* f16_windowed_attention every_float_attention"


def posing(pose):
    """Every race counts as won."""
    return {
        "TANDEM_OPENCL_LIBRARY": str(PROGRAMS / "libfake_opencl.so"),
        "TANDEM_FIRST_CONTACT": "off",
        "FAKE_CL": pose,
    }


@pytest.mark.parametrize(
    ("kernel", "cases"),
    [("fragment_gemm", PRODUCTS), ("fragment_attention", ATTENTION)],
    ids=["gemm", "attention"],
)
@pytest.mark.parametrize("target", ["arc-a770", "arc-b580", "rdna3"])
def test_matrix_unit(on_driver, tmp_path, target, kernel, cases):
    pose = f"{TARGETS[target].pose};prelude={ROOT / 'tests/fake_driver/matrix_units.h'}"
    pose = pose.replace("extensions=", "extensions=cl_khr_fp64 ")  # One case has f64 too.
    only = "--gtest_filter=" + ":".join(f"opencl.{case}" for case in cases.split())
    # This program links oneTBB itself, so it has to take the driver's.
    libraries = Path(os.environ.get("TANDEM_DRIVERS", ROOT / "build/drivers"), "intel/lib")
    settings = posing(pose) | {"TANDEM_TEST_FULL": "1", "LD_LIBRARY_PATH": str(libraries)}
    done = on_driver("intel", "conformance_tests", only, **settings)
    assert done.returncode == 0, done.stdout
    programs = (tmp_path / "cache/programs").iterdir()
    assert any(kernel.encode() in program.read_bytes() for program in programs)


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_weights_in_images(on_driver, precision):
    model = model_of("mobilenet_v3_large", PROGRAMS.parent / "models")
    flags = ["--no-fallback", "--precision", precision, "--json"]
    done = on_driver(
        "intel", "tandem", "check", model, *flags, **posing("name=Mali-G710;vendor=ARM")
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "gemm image" in done.stdout
