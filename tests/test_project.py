import ast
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


def test_only_the_engine_imports_ray():
    files = (file for file in ROOT.glob("factory/**/*.py") if file.parent.name != "engine")
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [node.module]
                    if isinstance(node, ast.ImportFrom)
                    else [alias.name for alias in node.names]
                )
                assert "ray" not in {name.partition(".")[0] for name in names}, file


def test_models_and_stages_run_without_the_services_libraries():
    script = """
import sys
sys.modules.update(dict.fromkeys(["ray", "pydantic", "boto3", "pycocotools", "msgspec"]))
import factory.stages.synthesise, factory.training.detector, factory.training.loop
import factory.translators.presets
"""
    subprocess.run([sys.executable, "-c", script], check=True)
