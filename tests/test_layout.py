"""Imports point one way through the layers."""

import ast
from pathlib import Path

import pytest

import q_learning

PACKAGE = Path(q_learning.__file__).parent
LAYERS = ["problems", "planning", "verdict", "tabular", "deep", "offline", "runs", "views", "cli"]


def imports(node, function=""):
    """Each module of ours that a tree imports, and the function that does so."""
    if isinstance(node, ast.ImportFrom) and node.module == "q_learning":
        yield from ((alias.name, function) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module.startswith("q_learning."):
        yield node.module.split(".")[1], function
    elif isinstance(node, ast.Import):
        for alias in node.names:
            if alias.name == "q_learning":  # the whole public interface
                yield "views", function
            elif alias.name.startswith("q_learning."):
                yield alias.name.split(".")[1], function
    for child in ast.iter_child_nodes(node):
        yield from imports(child, node.name if isinstance(node, ast.FunctionDef) else function)


def rank(name):
    return LAYERS.index(name) if name in LAYERS else -1


@pytest.mark.parametrize("layer", [*LAYERS, "."])
def test_a_layer_imports_only_those_before_it(layer):
    paths = PACKAGE.glob("[!_]*.py") if layer == "." else (PACKAGE / layer).rglob("*.py")
    wrong = [
        (path.name, imported)
        for path in paths
        for imported, function in imports(ast.parse(path.read_text(encoding="utf-8")))
        if rank(imported) > rank(layer)
        and not (imported == "views" and function.startswith("_repr_"))
    ]
    assert not wrong


def test_every_public_name_resolves():
    assert all(getattr(q_learning, name) for name in q_learning.__all__ if name != "NetworkRun")
