import ast
import importlib.resources

from nanobind.stubgen import StubGen
from tandem import _core


def outline(text):
    """The statements, whatever their layout."""
    return [" ".join(ast.unparse(node).split()) for node in ast.parse(text).body]


def test_the_stub_is_the_modules_own():
    generator = StubGen(_core, include_private=True)
    generator.put(_core)
    stub = importlib.resources.files("tandem").joinpath("_core.pyi").read_text()
    assert outline(stub) == outline(generator.get()), "run scripts/python-stub"
