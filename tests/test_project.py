import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from docs.keys import page

ROOT = Path(__file__).parents[1]


def test_the_page_of_keys_is_current():
    assert (ROOT / "docs/keys.md").read_text() == page() + "\n", "run `make keys`"


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(file.parent.relative_to(ROOT).parts) for file in ROOT.glob("factory/**/__init__.py")}
    assert set(listed) == found | {"factory.jobs"}


def imports():
    """Each module with each name that it imports, also inside functions."""
    for file in ROOT.glob("factory/**/*.py"):
        module = ".".join(file.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{module} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((module, prefix + alias.name) for alias in node.names)


def layers():
    """The row of each package in the table of docs/architecture.md, from the top."""
    section = (ROOT / "docs/architecture.md").read_text().partition("## Layers")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", section, re.M)
    return {f"factory.{name}": depth for depth, row in enumerate(rows) for name in re.findall("`(.*?)`", row)}


def test_a_package_imports_only_from_the_layers_below_it():
    depths = layers()

    def package(name):
        found = [listed for listed in depths if f"{name}.".startswith(f"{listed}.")]
        assert found, f"give {name} a layer in docs/architecture.md"
        return max(found, key=len)

    edges = [(module, name) for module, name in imports() if name.startswith("factory.")]
    upward = [
        f"{module} imports {name}"
        for module, name in edges
        if package(module) != package(name) and depths[package(module)] >= depths[package(name)]
    ]
    assert not upward
    assert {package(name) for edge in edges for name in edge} == depths.keys()


def test_only_the_engine_imports_ray():
    assert {module.split(".")[1] for module, name in imports() if name.split(".")[0] == "ray"} == {"engine"}


def test_commands_load_no_slow_library_that_they_do_not_use():
    script = """
import importlib, sys
sys.modules.update(dict.fromkeys(["ray", "torch", "sklearn", "scipy", "numba", "boto3"]))
from factory.cli import COMMANDS, main
assert "numpy" not in sys.modules
for name in COMMANDS:
    importlib.import_module(f"factory.commands.{name}")
assert main(["verify", sys.argv[1]]) == main(["inspect", sys.argv[1]]) == 0
"""
    subprocess.run([sys.executable, "-c", script, ROOT / "tests/format_1/output"], check=True)


def test_models_and_stages_run_without_the_services_libraries():
    script = """
import sys
sys.modules.update(dict.fromkeys(["ray", "pydantic", "boto3", "pycocotools", "msgspec"]))
import factory.stages.synthesise, factory.training.detector, factory.training.loop
import factory.presets
"""
    subprocess.run([sys.executable, "-c", script], check=True)
