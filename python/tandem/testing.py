"""Cross-checks for pytest and unittest."""

import os
from collections.abc import Callable
from typing import Any

import tandem
from tandem._types import ArrayLike, Inputs

__all__ = ["assert_backends_agree"]


def assert_backends_agree(
    subject: tandem.Plan | tandem.Model | Callable[..., Any] | str | os.PathLike[str],
    /,
    *inputs: Inputs,
    device: tandem.Device | str | None = None,
    precision: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    **named: ArrayLike,
) -> tandem.CheckReport:
    """Raises AssertionError, with the first wrong kernel, unless a device agrees with the CPU.

    The subject is a plan, a model, an ONNX file, or a function of tensors, which is traced. All but
    a plan are compiled for `device`, which is "opencl" by default. If that is missing, this raises
    `DeviceUnavailableError`: it never passes without a check.
    """
    __tracebackhide__ = True
    if isinstance(subject, tandem.Plan):
        if device is not None or precision is not None:
            raise ValueError("a plan has its own device and precision")
        plan = subject
    else:
        meant = os.environ.get("TANDEM_DEVICE", "") if str(device).lower() == "auto" else "cpu"
        # A GPU is checked even if "auto" would pass it over.
        if not meant and any(info.kind not in ("cpu", "opencl_cpu") for info in tandem.devices()):
            device = "opencl"
        plan = _model(subject, inputs, named).compile(device or "opencl", precision or "f32")
        if plan.device.info.kind == "cpu" and meant.lower() != "cpu":
            raise tandem.DeviceUnavailableError('there is no GPU to check; name a device, or "cpu"')
    report = tandem.check(plan, *inputs, rtol=rtol, atol=atol, reproducer=None, **named)
    if not report.passed:
        raise tandem.CheckFailedError(str(report))
    return report


def _model(subject: Any, inputs: tuple[Any, ...], named: dict[str, Any]) -> tandem.Model:
    if isinstance(subject, tandem.Model):
        return subject
    if not callable(subject):
        return tandem.Model.load(subject)
    if len(inputs) == 1 and isinstance(inputs[0], list | tuple):
        inputs = tuple(inputs[0])
    if named and inputs:
        raise tandem.InvalidArgumentError("a function takes its inputs all by place or all by name")
    return tandem.Model.trace(subject, *([named] if named else inputs))
