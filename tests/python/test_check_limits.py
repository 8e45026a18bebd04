"""The check says only what it knows."""

import json
import os
import subprocess

import files
import numpy as np
import onnx
import pytest
import tandem
from graphs import f32, model_of, normal, plan_of


def command(tmp_path, model, inputs, device, *flags, **environment):
    onnx.save(model, tmp_path / "m.onnx")
    for name, array in inputs.items():
        np.save(tmp_path / f"{name}.npy", array)
    arguments = ["check", "m.onnx", "--device", device, "-i", *(f"{name}.npy" for name in inputs)]
    return subprocess.run(
        [files.PROGRAMS / "tandem", *arguments, *flags],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def test_an_output_that_rounding_decides_is_inconclusive(device, tmp_path):
    inputs = {"x": normal(1, 8, 4, 4)}
    body = "c = Conv(x, w) s = Mul(c, k) big = Mul(s, huge) y = Sin(big)"
    weights = {"w": normal(8, 8, 1, 1), "k": f32(1.37), "huge": f32(1e9)}
    model = model_of(body, inputs, weights=weights)
    report = tandem.check(plan_of(model, device), inputs)
    output = report.steps[-1]
    assert (output.inconclusive, output.passed, report.first_failure) == (True, False, None)
    assert str(report).startswith("Inconclusive")

    done = command(tmp_path, model, inputs, device, "--junit", "r.xml", "--html", "r.html")
    assert done.returncode == 0
    for text in (done.stdout, *((tmp_path / name).read_text() for name in ("r.xml", "r.html"))):
        assert "inconclusive" in text


def test_a_branch_that_is_not_taken_is_listed(device):
    body = """y = If(c) <then_branch = t () => (float[] a) { a = Relu(x) },
                         else_branch = e () => (float[] b) { b = Neg(x) }>"""
    inputs = {"c": np.array(True), "x": f32([1, -2])}
    plan = plan_of(model_of(body, inputs), device)
    for taken, other in ((True, ("else_branch", "b")), (False, ("then_branch", "a"))) * 2:
        report = tandem.check(plan, np.array(taken), inputs["x"])
        unchecked = [
            (*step.operators, *step.nodes) for step in report.steps if step.kind == "unchecked"
        ]
        assert (report.passed, unchecked) == (True, [other])


def test_a_device_that_flushes_denormals_raises_no_alarm(opencl, tmp_path):
    if "Portable Computing Language" not in tandem.Device(opencl).info.driver:
        pytest.skip("only PoCL can be made to flush denormals")
    inputs = {"x": f32([1e-40, -3e-41, 1e-30, 0]), "k": f32([1e30, 1, 1e-10, 1])}
    body = """a = Mul(x, k) b = Add(x, x) c = Sign(x) d = Greater(x, b) e = Ceil(x)
              f = Cast <to = 9> (x) g = ReduceMax(b) h = Mul(a, k)"""
    model = model_of(body, inputs, outputs="a b c d e f g h")
    flushing = {"POCL_EXTRA_BUILD_FLAGS": "-cl-denorms-are-zero", "TANDEM_CACHE_DIR": "cache"}
    done = command(tmp_path, model, inputs, opencl, "--json", **flushing)
    assert [step["name"] for step in json.loads(done.stdout)["steps"] if not step["passed"]] == []

    run = [files.PROGRAMS / "tandem", "run", "m.onnx", "--device", opencl, "-o", ".", "-i"]
    subprocess.run([*run, "x.npy", "k.npy"], cwd=tmp_path, env=os.environ | flushing, check=True)
    assert np.load(tmp_path / "output_0.npy")[0] == 0, "the device did not flush"
