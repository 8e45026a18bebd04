"""The rules of the source tree that the compiler does not enforce."""

import re
from collections import Counter

from files import ROOT

LAYERS = [
    *(
        "common/os",
        "common/support",
        "common/ir",
        "common/backend",
        "backend_cpu",
        "backend_cl",
        "api",
    ),
    *("compiler", "engine", "formats", "check", "c", "selftest", "cli", "python", "ort"),
]


def repeated(names):
    counts = Counter(names)
    assert len(counts) > 100
    return sorted(name for name, count in counts.items() if count > 1)


def files_of(layer, *suffixes):
    kernels = ROOT / "backend_cl/kernels"
    return [
        path
        for path in (ROOT / layer).rglob("*")
        if path.suffix in suffixes and path.parent != kernels
    ]


def test_no_two_headers_are_included_by_one_path():
    paths = [
        str(path.relative_to(ROOT / layer))
        for layer in LAYERS
        for path in files_of(layer, ".h", ".hpp")
    ]
    assert repeated(paths) == []


def test_no_two_classes_share_a_name():
    definition = r"^(?:class|struct|enum class) (?:TANDEM_API )?(\w+)(?: final)?(?: : .*)? \{"
    names = [
        name
        for layer in [*LAYERS, "common/include"]
        for path in files_of(layer, ".h", ".hpp", ".cpp")
        for name in re.findall(definition, path.read_text(), re.MULTILINE)
    ]
    assert repeated(names) == []


def test_no_kernel_has_a_line_over_100_columns():
    widths = {
        path.name: max(map(len, path.read_text().splitlines()))
        for path in (ROOT / "backend_cl/kernels").iterdir()
    }
    assert max(widths.values()) <= 100, max(widths, key=widths.get)
