"""`factory schedule`: a crontab line or a Kubernetes CronJob that regenerates a data set."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from operator import attrgetter
from pathlib import Path

from cronsim import CronSim, CronSimError

from factory.commands.result import Result
from factory.console import Console
from factory.errors import InputError
from factory.recipe import load_recipe, without_file
from factory.schedules.crontab import crontab_line
from factory.schedules.kubernetes import cron_job
from factory.settings.recipe import Recipe
from factory.storage import Location, locate
from factory.workspace import input_paths, output_folder, work_folder

NICKNAMES = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually")


def schedule(
    recipe: str,
    overrides: Sequence[str],
    cron: str,
    kubernetes: str | None,
    cluster: str | None,
    log: str,
    console: Console,
) -> Result:
    settings, times = load_recipe(recipe, overrides), _checked(cron)
    if settings.source.path is None:
        raise InputError("source.path is not set; add source.path=FOLDER")
    paths = _paths(settings)
    words = ["run", recipe, *overrides]
    if kubernetes or cluster:
        _refuse_paths_of_this_machine(settings, paths, mounted=cluster is not None)
        name, *keys = without_file(recipe)
        words = ["run", name, *(keys if kubernetes else _needed(keys, overrides, settings)), *overrides]
    elif any(path.is_remote for path in paths.values()) and "AWS_SECRET_ACCESS_KEY" in os.environ:
        console.say("The line holds no secret, and cron will not see yours; put them in ~/.aws/credentials.")

    if cluster:
        if "@" in cluster:
            raise InputError("--cluster holds a password; Ray takes its token from ~/.ray/auth_token")
        ray = "ray" if kubernetes else str(Path(sys.executable).with_name("ray"))
        command = [ray, "job", "submit", "--address", cluster, "--", "python", "-m", "factory", *words]
    else:
        command = ["python" if kubernetes else sys.executable, "-m", "factory", *words]
    if kubernetes:
        text = cron_job(paths["output.path"].name, times, command, kubernetes, submits=bool(cluster))
    else:
        text = crontab_line(times, command, log)
    return Result({"status": "scheduled", "schedule": times, "command": command, "text": text}, text)


def _needed(keys: list[str], overrides: Sequence[str], recipe: Recipe) -> list[str]:
    """A tuned recipe spells out its defaults, which would not fit a crontab's line."""
    for key in reversed(keys):
        fewer = [other for other in keys if other != key]
        with suppress(InputError):
            keys = fewer if load_recipe(None, [*fewer, *overrides]) == recipe else keys
    return keys


def _checked(cron: str) -> str:
    times = " ".join(cron.split())
    if times in NICKNAMES:
        return times
    try:
        # The parser also knows seconds, `L` and `#`, which cron does not.
        if len(fields := times.upper().split()) != 5 or "#" in times or "L" in fields[2] + fields[4]:
            raise CronSimError("it needs five plain fields")
        next(CronSim(times, datetime.now()))
    except (CronSimError, StopIteration) as error:
        raise InputError(
            f"--cron: `{times}` is no schedule ({error}); daily at 02:00 is '0 2 * * *'"
        ) from None
    return times


def _paths(recipe: Recipe) -> dict[str, Location]:
    return {"output.path": output_folder(recipe), "work.path": work_folder(recipe), **input_paths(recipe)}


def _refuse_paths_of_this_machine(recipe: Recipe, paths: dict[str, Location], *, mounted: bool) -> None:
    """A cluster may have mounts, which a run checks. A bare pod's disk ends with the pod."""
    given = [(key, attrgetter(key)(recipe)) for key in paths]
    given += [("plugins", path) for path in (recipe.plugins.translator, *recipe.plugins.stages)]
    for key, path in given:
        if path and not locate(path).is_remote and not (mounted and path.startswith("/")):
            remedy = "s3://, or an absolute path that every node mounts" if mounted else "s3://"
            raise InputError(f"{key}: the scheduled run will not find {path}; use {remedy}")
