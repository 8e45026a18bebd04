"""The cross-check, and its report."""

import html
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tandem import _core
from tandem._types import ArrayLike, Inputs


@dataclass(frozen=True)
class CheckStep:
    """One comparison: of a step of the plan, or of one of the model's outputs."""

    name: str
    kind: str  # "step", "output", or "unchecked" for a fallback or a branch that was not taken.
    passed: bool
    error: float
    bound: float
    wrong: int  # Elements.
    nodes: list[str]
    operators: list[str]
    kernel: str
    fallback_reason: str  # Why it is unchecked, if it is.
    device_ms: float
    cpu_ms: float
    drift: float | None  # In a 16-bit plan, how far the result has come from f32's.
    failure: str  # What went wrong, on several lines.
    inconclusive: bool  # Its bound is as large as its values, so it neither passed nor failed.


@dataclass(frozen=True)
class CheckReport:
    """It is true if no step failed. It prints as a summary, and is a table in a notebook."""

    passed: bool
    device: str
    first_failure: str | None
    first_overflow: str | None
    reproducer: Path | None  # Its folder, if one was written.
    reproducer_error: str | None  # Why a failure has none, if one was asked for.
    steps: list[CheckStep] = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        failures = [step.failure for step in self.steps if step.failure]
        lines = [self._headline(), *failures[:3]]
        if self.reproducer:
            lines.append(f'The step is in "{self.reproducer}"')
        elif self.reproducer_error:
            lines.append(f"There is no reproducer: {self.reproducer_error}")
        return "\n".join(lines)

    def _headline(self) -> str:
        checked = [step for step in self.steps if step.kind != "unchecked"]
        unchecked = len(self.steps) - len(checked)
        doubtful = sum(step.inconclusive for step in checked)
        verdict = "FAILED" if not self.passed else "Inconclusive" if doubtful else "Passed"
        return (
            f"{verdict} on {self.device}: "
            f"{sum(step.passed for step in checked)} of {len(checked)} comparisons agree"
            + (f", {doubtful} inconclusive" if doubtful else "")
            + (f", and {unchecked} not checked" if unchecked else "")
        )

    def _repr_html_(self) -> str:
        heads = ["Step", "Operators", "Kernel", "Error", "Bound", "Device ms", "CPU ms", "Result"]
        rows = [
            _row("th", heads),
            *(_row("td", _cells(step), not step.failure) for step in self.steps),
        ]
        return f"<table><caption>{html.escape(self._headline())}</caption>{''.join(rows)}</table>"


def _cells(step: CheckStep) -> list[str]:
    numbers = [f"{value:.3g}" for value in (step.error, step.bound, step.device_ms, step.cpu_ms)]
    judged = "passed" if step.passed else "inconclusive" if step.inconclusive else "FAILED"
    result = "not checked" if step.kind == "unchecked" else judged
    return [step.name, " + ".join(step.operators) or step.kind, step.kernel, *numbers, result]


def _row(tag: str, cells: list[str], passed: bool = True) -> str:
    style = "" if passed else ' style="color: #c62828; font-weight: bold"'
    return f"<tr{style}>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"


def check(
    plan: _core.Plan,
    /,
    *inputs: Inputs,
    rtol: float | None = None,
    atol: float | None = None,
    reproducer: str | os.PathLike[str] | None = None,
    **named: ArrayLike,
) -> CheckReport:
    """Compares each step of a plan with the CPU's, on inputs as `Plan.run` takes them.

    `rtol` and `atol` replace the bounds that come from the arithmetic. The first step that fails is
    written to the folder `reproducer`, as an ONNX model with its inputs.
    """
    return _report(_core._check(plan, inputs, named, rtol, atol, reproducer), plan.device)


def check_decoder(
    decoder: _core.Decoder,
    prompt: Sequence[int],
    new_tokens: int = 1,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    reproducer: str | os.PathLike[str] | None = None,
) -> CheckReport:
    """The same for the steps that a new decoder like this one runs, as it continues a prompt."""
    fields = _core._check_decoder(decoder, prompt, new_tokens, rtol, atol, reproducer)
    return _report(fields, decoder.device)


def _report(fields: dict[str, Any], device: _core.Device) -> CheckReport:
    steps = [CheckStep(**step) for step in fields.pop("steps")]
    return CheckReport(device=device.info.id, steps=steps, **fields)
