"""What earlier versions stored. `format_1` was made from two drawn scenes by commit f2242fd."""

import shutil
from pathlib import Path

from tests.releases import rows

STORED = Path(__file__).with_name("format_1")


def test_a_release_of_format_1_opens_whole_for_every_command(factory, run, tmp_path):
    output = shutil.copytree(STORED / "output", tmp_path / "out")
    first = output / "releases/000001"
    assert factory("verify", output)["status"] == "ok"
    assert factory("inspect", output)["counts"]["rows"] == 2
    assert factory("export", output, "--format=yolo", "--to", tmp_path / "yolo")["rows"] == 2
    second = run(f"translator.weights={STORED / 'translator.safetensors'}", "styles.sample=1")
    assert second["release"].endswith("000002") and second["counts"]["written"] == 6
    third = factory("promote", first)["release"]
    assert rows(third) == rows(first) and factory("verify", third)["status"] == "ok"
    assert factory("prune", output, "--keep=1", "--grace-hours=0")["deleted"] == [
        str(first),
        second["release"],
    ]
