"""promote, pin and prune."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from factory.labels.model import Category
from factory.pipeline.assembly import Draft
from factory.pipeline.publishing import keep_refused
from factory.release.manifest import open_release
from factory.release.tables import read_table
from factory.report.page import Background
from factory.storage import locate
from tests.releases import latest, manifest, rows, snapshot

GRAY, WITH_COCO = "translator.preset=gray", "output.formats=[parquet, coco]"


def edit(release, **fields):
    Path(release, "manifest.json").write_text(json.dumps(manifest(release) | fields))


def refuse(release, work, **fields):
    found = open_release(locate(release))
    rejects = read_table(found.folder / "rejects.parquet")
    return keep_refused(
        Draft(replace(found.manifest, **fields), found.shard_files(), rejects),
        "why",
        locate(work),
        None,
        Background(),
    )


def test_a_rollback_is_a_new_release_and_the_next_run_reuses_its_rows(run, factory, tmp_path):
    good, bad = run(GRAY, WITH_COCO)["release"], run("translator.preset=inverted")["release"]
    before = snapshot(good)
    promoted = factory("promote", good)["release"]
    assert Path(promoted) == latest(tmp_path / "out") == tmp_path / "out/releases/000003"
    assert rows(promoted) == rows(good) and snapshot(good) == before
    assert [manifest(promoted)[key] for key in ("previous", "promoted_from")] == [
        "releases/000002",
        "releases/000001",
    ]
    assert (
        factory("verify", promoted)["status"] == "ok"
        and Path(promoted, "coco/train/instances.json").is_file()
    )
    assert factory("promote", tmp_path / "out")["status"] == "current"

    again = run("translator.preset=inverted")
    assert rows(again["release"]) == rows(bad) and "Starting" not in again["said"]

    bare = run("translator.preset=inverted", "output.report=false")
    assert bare["status"] == "published" and not Path(bare["release"], "report.html").exists()
    Path(bare["release"], "rejects.parquet").unlink()
    assert [factory("inspect", release)["whole"] for release in (good, bare["release"])] == [True, False]

    refused = refuse(good, tmp_path / "out.work").folder
    assert "promote" in factory("pin", refused, status=2)["error"]
    assert Path(factory("promote", refused)["release"], "coco/train/instances.json").is_file()
    clashing = refuse(
        good, tmp_path / "out.work", categories=(Category(1, "dog", True), Category(2, "person", True))
    ).folder
    assert "`dog` as category 1" in factory("promote", clashing, status=2)["error"]
    shard = next(Path(bad, "data").iterdir())
    shard.write_bytes(shard.read_bytes()[:-1])
    assert "damaged" in factory("promote", bad, status=2)["error"]


def test_pruning_spares_what_readers_the_gate_and_kept_releases_need(run, factory, tmp_path):
    output, work = tmp_path / "out", tmp_path / "out.work"
    run(GRAY)
    release = {number: output / f"releases/{number:06d}" for number in range(1, 9)}
    for _ in range(7):
        factory("promote", release[1] if latest(output) != release[1] else refuse(release[1], work).folder)
    model = {number: work / f"models/{str(number) * 64}.safetensors" for number in range(10)}
    (work / "models").mkdir()
    for number, file in model.items():
        file.touch()
        if number in release:
            named = [str(file.relative_to(work)), "../scenes", *[f"models/{model[1].name}"] * (number == 2)]
            edit(release[number], models=named, finished="2020-01-01T00:00:00+00:00")
    edit(release[8], best="releases/000004", finished="2999-01-01T00:00:00+00:00")
    edit(release[6], previous="releases/000004")  # the run that made the fifth died before it published
    factory("pin", release[2])
    locate(work / "fits/recipe/kept.json").write(json.dumps({"sha256": model[6].stem}).encode())

    with locate(output).claim():
        for words in (("prune", output, "--keep=1"), ("pin", release[3]), ("promote", release[3])):
            assert factory(*words, status=4)["status"] == "busy"
    before = snapshot(tmp_path)
    assert factory("prune", output, "--keep=9", "--dry-run")["deleted"] == [str(release[5])]
    planned = factory("prune", output, "--keep=9", "--models", "--dry-run")
    assert planned["deleted"] == [str(release[5]), str(model[5])]
    assert snapshot(tmp_path) == before

    kept = factory("prune", output, "--keep=1", "--models")["kept"]
    assert {name[-1]: reason for name, reason in kept.items()} == {
        "8": "latest",
        "7": "recently superseded",
        "4": "best",
        "2": "pinned",
    }
    assert [number for number, folder in release.items() if folder.exists()] == [2, 4, 7, 8]
    assert [number for number, file in model.items() if file.exists()] == [0, 1, 2, 4, 6, 7, 8, 9]
    assert (tmp_path / "scenes").is_dir() and factory("verify", release[2])["status"] == "ok"

    run(GRAY, f"output.path={tmp_path}/other", f"work.path={work}")
    factory("pin", release[2], "--remove")
    assert factory("prune", output, "--keep=4")["deleted"] == []
    copy = shutil.copytree(output, tmp_path / "copy")
    assert factory("prune", copy, "--keep=1", "--models")["deleted"] == [f"{copy}/releases/000002"]
    planned = factory("prune", output, "--keep=1", "--models", "--dry-run")
    assert planned["deleted"] == [str(release[2])], "work is shared"
    assert factory("promote", release[2])["release"].endswith("000009")


@pytest.mark.parametrize("words", [["--keep=0"], ["--keep=1", "--grace-hours=-1"], []])
def test_pruning_needs_sensible_limits(factory, tmp_path, words):
    assert "--keep" in factory("prune", tmp_path, *words, status=2)["error"]
