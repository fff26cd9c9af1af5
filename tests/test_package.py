import ast
import graphlib
import tomllib
from pathlib import Path

import council

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "base": set(),
    "protocols": {"base"},
    "prompts": {"base", "protocols"},
    "aggregators": {"base", "protocols", "prompts"},
}


def modules():
    for folder in ("council", "protocols", "prompts", "aggregators"):
        for path in (ROOT / folder).rglob("*.py"):
            parts = path.relative_to(ROOT).with_suffix("").parts
            yield ".".join(parts if folder == "council" else ("council", *parts)), path


def imports(path):
    found = (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom))
    return {node.module for node in found}


def test_the_lower_layers_import_only_what_they_may():
    for name, path in modules():
        layer = name.split(".")[1]
        if layer in MAY_IMPORT:
            ours = {module.split(".")[1] for module in imports(path) if module.startswith("council")}
            assert ours <= MAY_IMPORT[layer] | {layer}, name
            assert "litellm" not in path.read_text()


def test_no_subpackages_import_each_other_in_a_cycle():
    graph = {}
    for name, path in modules():
        part = name.split(".")[1]
        graph.setdefault(part, set()).update(
            {m.split(".")[1] for m in imports(path) if m.startswith("council.")} - {part}
        )
    assert "api" in graphlib.TopologicalSorter(graph).static_order()


def test_every_package_is_shipped():
    shipped = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {name.rsplit(".", 1)[0] for name, _ in modules()} == set(shipped)


def test_every_public_name_resolves():
    assert all(getattr(council, name).__name__ == name for name in council.__all__)
