"""`factory prune`: delete old releases, and on request the models that only they needed."""

import json
import re
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from factory.commands.result import Result, columns
from factory.console import Console
from factory.errors import InputError
from factory.output.history import read_history
from factory.pipeline.origins import own_folders
from factory.release.manifest import MANIFEST, Release, latest_release, named_release
from factory.storage import Location, locate
from factory.workspace import KEPT, user_marker, work_folder

_MODEL = re.compile(r"models/[0-9a-f]{64}\.safetensors|detectors/[0-9a-f]{24}")


def prune(
    output: str, keep: int, grace_hours: float, models: bool, console: Console, dry_run: bool = False
) -> Result:
    """Models go only on request, since a recipe or program anywhere may name one by its path."""
    if keep < 1 or not 0 <= grace_hours < 1e6:
        raise InputError("--keep must be 1 or more, and --grace-hours 0 or more")
    folder, grace, now = locate(output), timedelta(hours=grace_hours), datetime.now(UTC)
    if (latest := latest_release(folder)) is None:
        raise InputError(f"{folder} has no latest.json; name an output folder, as in output.path")
    recipe = own_folders(latest)
    work = work_folder(recipe)
    with ExitStack() as stack:
        held = [] if dry_run else [place for place in (folder, work) if place.is_dir()]
        claims = [stack.enter_context(place.claim(recipe.work.claim_seconds)) for place in held]
        history = read_history(folder)
        reasons = history.reasons_to_keep(keep, grace, now)
        releases, refused = [*history.published, *history.unlinked], _refused(work, folder)
        old = [release for release in releases[::-1] if release.name not in reasons]
        old += [release for release in refused[keep:] if now - release.finished >= grace]
        kept = [release for release in (*releases, *refused) if release not in old]
        marker = user_marker(work, folder)
        is_shared = bool(set(marker.parent.children()) - {marker.name})
        unused = sorted(_models(old) - _models(kept) - _kept_fits(work)) if models and not is_shared else []
        doomed = [*(release.folder for release in old), *history.unfinished]
        doomed += [path for name in unused for path in _model_files(work, name) if path.exists()]
        for path in [] if dry_run else doomed:
            for claim in claims:
                claim.confirm()
            if path.is_dir():
                (path / MANIFEST).delete()  # first, so that half a release never passes for one
            path.delete()

    lines = [f"{'Would delete' if dry_run else 'Deleted'} {path}" for path in doomed] or ["Nothing to delete"]
    data = {"status": "planned" if dry_run else "pruned", "deleted": doomed, "kept": reasons}
    return Result(data, "\n".join([*lines, "Kept:", columns(reasons.items())]))


def _refused(work: Location, output: Location) -> list[Release]:
    """This output's, the newest first."""
    found = filter(None, (named_release(work, f"refused/{name}") for name in (work / "refused").children()))
    own = (release for release in found if release.manifest.recipe["output"]["path"] == str(output))
    return sorted(own, key=lambda release: release.finished, reverse=True)


def _models(releases: Iterable[Release]) -> set[str]:
    """Their paths in the work folder. A manifest may be a stranger's, so it can name nothing else."""
    names = set()
    for manifest in (release.manifest for release in releases):
        names |= {*manifest.models, f"models/{manifest.translator['hash']}.safetensors"}
    return set(filter(_MODEL.fullmatch, names))


def _kept_fits(work: Location) -> set[str]:
    """What recipes would use in their next run, which after a rollback no kept release may name."""
    records = (work / f"fits/{key}/{KEPT}" for key in (work / "fits").children())
    return {f"models/{json.loads(each.read())['sha256']}.safetensors" for each in records if each.is_file()}


def _model_files(work: Location, name: str) -> set[Location]:
    ends = ".safetensors", ".losses.json", ".snapshots", ".seen"
    return {work / name.replace(".safetensors", end) for end in ends}
