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
    assert not [file for file in files if "import ray" in file.read_text() or "from ray" in file.read_text()]


def test_models_and_stages_run_without_the_services_libraries():
    script = """
import sys
sys.modules.update(dict.fromkeys(["ray", "pydantic", "boto3", "pycocotools", "msgspec"]))
import factory.stages.synthesise, factory.training.detector, factory.training.loop
import factory.translators.presets
"""
    subprocess.run([sys.executable, "-c", script], check=True)
