"""Imports run one way, and only the packages that watch torch import it."""

import ast
from pathlib import Path

import nbdebug

PACKAGE = Path(nbdebug.__file__).parent
MAY_IMPORT = {
    "model": set(),
    "rules": {"model"},
    "trace": {"model", "rules"},
    "diagnose": {"model"},
    "view": {"model"},
    "report": {"model", "view"},
    "latest": {"report"},
    "errors": {"report", "view", "trace"},
    "exploring": {"model", "diagnose", "report"},
    "run": {"model", "trace", "diagnose", "view", "report", "latest", "errors"},
    "cli": {"report", "view", "run"},
    "__main__": {"cli"},
    "__init__": {"report", "latest", "errors", "exploring", "run"},
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_layers():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        ours = {name[1] for name in imports(path) if name[0] == "nbdebug"}
        assert ours <= MAY_IMPORT[layer] | {layer}, path
        assert layer in ("rules", "trace", "run") or all(
            name[0] != "torch" for name in imports(path)
        ), path
