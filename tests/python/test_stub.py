import ast
import importlib.resources

import pytest
from nanobind.stubgen import StubGen


def outline(text):
    """The statements, whatever their layout."""
    return [" ".join(ast.unparse(node).split()) for node in ast.parse(text).body]


@pytest.mark.parametrize("name", ["_core", "image"])
def test_the_stub_is_the_modules_own(name):
    module = importlib.import_module(f"tandem.{name}")
    generator = StubGen(module, include_private=True)
    generator.put(module)
    stub = importlib.resources.files("tandem").joinpath(f"{name}.pyi").read_text()
    assert outline(stub) == outline(generator.get()), "run scripts/python-stub"
