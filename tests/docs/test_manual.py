"""The manual's snippets compile or run, its links lead somewhere, and it names the whole API."""

import os
import re
import shutil
import subprocess

import files
import numpy as np
import pytest
import tandem
from files import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
HEADERS = [ROOT / "api/include", ROOT / "common/include"]

# What a snippet may take as given.
GIVEN = {
    "cpp": """#include <chrono>
        #include <tandem/tandem.hpp>
        namespace td = tandem;
        extern td::Device device, cpu;
        extern td::Model model;
        extern td::Plan plan;
        extern td::Tensor x, weights, bias;
        extern std::vector<float> pixels;
        extern std::vector<std::byte> file;""",
    "c": "#include <stdio.h>\n#include <tandem/tandem.h>",
}


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    ("language", "command"),
    [
        ("cpp", [os.environ.get("CXX", "c++"), "-std=c++20", "-xc++"]),
        ("c", [os.environ.get("CC", "cc"), "-std=c99", "-pedantic-errors", "-xc"]),
    ],
)
def test_snippets_compile(language, command):
    bodies = [body for page in PAGES for body in snippets(page, language)]
    functions = [f"void snippet_{i}(void) {{\n{body}}}" for i, body in enumerate(bodies)]
    assert functions
    flags = ["-fsyntax-only", *(f"-I{folder}" for folder in HEADERS), "-"]
    subprocess.run(
        [*command, *flags], input="\n".join([GIVEN[language], *functions]), text=True, check=True
    )


@pytest.mark.parametrize("page", [p for p in PAGES if snippets(p, "python")], ids=lambda p: p.name)
def test_python_snippets_run(page, tmp_path, monkeypatch):
    if len(tandem.devices()) == 1:
        pytest.skip("there is no OpenCL device")
    monkeypatch.chdir(tmp_path)
    shutil.copy(files.DIGITS, "model.onnx")
    names = {"array": files.digit_images(), "weights": np.ones((8, 8), np.float32)}
    for body in snippets(page, "python"):
        exec(body, names)
    for name, test in names.items():
        if name.startswith("test_"):
            test()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_reference_names_every_public_function_and_class():
    headers = "".join(file.read_text() for folder in HEADERS for file in folder.glob("tandem/*"))
    names = {
        *re.findall(r"TANDEM_API [^;({]*?(\w+)\(", headers),
        *re.findall(r"class TANDEM_API (\w+)", headers),
        *re.findall(r"\b(tandem_\w+)\(", headers),
        *(name for name in dir(tandem) + dir(tandem.image) if not name.startswith("_")),
    }
    words = set(re.findall(r"\w+", "".join(page.read_text() for page in PAGES)))
    assert names - words - {"__attribute__", "__declspec"} == set()
