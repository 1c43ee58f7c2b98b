"""The folders' import rules, and the list of packages that a wheel is built from."""

import ast
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "detectors": set(),
    "streams": {"detectors"},
    "agents": {"streams", "detectors"},
    "replay": {"streams", "detectors"},
    "console": {"agents", "replay", "streams", "detectors"},
    "cli": {"console", "agents", "replay", "streams", "detectors"},
}


def package_of(file):
    return ".".join(("sickbay", *file.relative_to(ROOT).parent.parts))


def folders_imported(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = resolve_name("." * node.level + (node.module or ""), package_of(file))
            yield from (f"{module}.{alias.name}".split(".")[1] for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_those_below_it(folder):
    for file in (ROOT / folder).rglob("*.py"):
        allowed = {folder, *MAY_IMPORT[folder]}
        if file.is_relative_to(ROOT / "agents" / "incidents"):
            allowed.add("replay")
        assert set(folders_imported(file)) <= allowed, file


def test_every_package_is_installed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    found = {package_of(file) for folder in MAY_IMPORT for file in (ROOT / folder).rglob("*.py")}
    assert found == set(project["tool"]["setuptools"]["packages"])
