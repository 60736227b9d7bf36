import json
import re
import subprocess
import sys

import kubernetes_validate
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from factory.recipe import load_recipe, resolved
from factory.schedules.crontab import crontab_line

PATHS = "source.path=s3://bucket/rgb", "output.path=s3://bucket/Thermal_set"


def as_cron_would(line):
    """The rules of crontab(5), with Debian's for a doubled backslash."""
    command = line.split(" ", 5)[5]
    assert "%" not in re.sub(r"\\.", "", command)
    subprocess.run(["/bin/sh", "-c", re.sub(r"\\([%\\])", r"\1", command)], env={}, cwd="/", check=True)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.text("a%\\'\" $`;&*#é~=", max_size=8), max_size=4))
def test_any_words_reach_the_command_as_they_are(tmp_path_factory, words):
    log = tmp_path_factory.mktemp("cron") / "100% \\log"
    echo = [sys.executable, "-S", "-c", "import sys, json; print(json.dumps(sys.argv[1:]))"]
    as_cron_would(crontab_line("0 2 * * *", [*echo, *words], str(log)))
    assert json.loads(log.read_text()) == words


def test_the_line_runs_from_the_folder_that_it_was_made_in_and_holds_no_secret(factory, scenes, monkeypatch):
    monkeypatch.chdir(scenes.parent)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    words = "schedule", "rgb_to_thermal", "--cron", "*/5 2 * jul mon", "source.path=scenes", "output.path=out"
    line = factory(*words)["text"]
    assert line.startswith("*/5 2 * jul mon cd ") and "hunter2" not in line
    as_cron_would(line.replace(" -m factory run ", " -m factory run --dry-run "))
    assert "with 6 items" in (scenes.parent / "factory.log").read_text()


def test_a_cronjob_is_valid_and_carries_its_recipe(factory, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")  # so that asking the store would fail
    (file := tmp_path / "mine.yaml").write_text(
        "source:\n  include: $(HOME)*\n  classes: [car, 'no', 사람]\n"
        "target:\n  path:\nclasses:\n  map: {a b: car}\n"
    )
    job = yaml.safe_load(factory("schedule", file, *PATHS, "--cron=@daily", "--kubernetes=image:1")["text"])
    kubernetes_validate.validate(job, "1.33", strict=True)
    assert (job["metadata"]["name"], job["spec"]["concurrencyPolicy"]) == ("factory-thermal-set", "Forbid")
    (container,) = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    recipe, *keys = (word.replace("$$", "$") for word in container["command"][4:])
    assert "source.include=$$(HOME)*" in container["command"]
    assert load_recipe(recipe, keys) == load_recipe(str(file), PATHS)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--cron=0 2 * *"], "five"),
        (["--cron=61 2 * * *"], "no schedule"),
        (["--cron=0 2 30 2 *"], "no schedule"),
        (["--cron=* * * * * ; rm"], "no schedule"),
        (["--cron=@daily", "sead=1"], "seed"),
        (["--cron=@daily", "source.include=a\nb"], "line break"),
        (["--cron=@daily", f"source.include={'a' * 1000}"], "recipe file"),
        (["--cron=@daily", "--kubernetes=image", "work.path=/data"], "work.path"),
        (["--cron=@daily", "--kubernetes=image", "plugins.stages=mine.py:stage"], "mine.py"),
        (["--cron=@daily", "--cluster=http://127.0.0.1:8265", "work.path=data"], "absolute"),
    ],
)
def test_a_schedule_that_could_not_run_is_refused(factory, words, said):
    assert said in factory("schedule", "rgb_to_thermal", *PATHS, *words, status=2)["error"]


def test_a_recipe_that_spells_out_every_key_fits_a_crontab_line(factory, tmp_path):
    keys = (
        "source.path=/data/rgb",
        "output.path=/data/out",
        "translator.preset=cyclegan",
        "translator.width=8",
    )
    (file := tmp_path / "tuned.yaml").write_text(json.dumps(resolved(load_recipe(None, keys))))
    words = factory("schedule", file, "seed=3", "--cron=@daily", "--cluster=http://head:8265")["command"]
    name, *carried = words[words.index("run") + 1 :]
    assert load_recipe(name, carried) == load_recipe(str(file), ["seed=3"])
