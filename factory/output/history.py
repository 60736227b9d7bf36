"""An output's releases: which were published, which are pinned, and which may go."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from factory.output.publish import NUMBERS
from factory.release.manifest import Release, latest_release, named_release
from factory.storage import Location

PINS = ".pins"


def pin_file(release: Release) -> Location:
    """Beside the releases, which never change."""
    return release.output / f"{PINS}/{release.folder.name}"


@dataclass(frozen=True)
class History:
    """`published` runs from the latest back. `unlinked` are whole, but no reader was ever sent to them."""

    published: list[Release]
    unlinked: list[Release]
    unfinished: list[Location]

    def reasons_to_keep(self, newest: int, grace: timedelta, now: datetime) -> dict[str, str]:
        """By release name. Readers may still be at work on one that was replaced within `grace`."""
        latest = self.published[0]
        reasons = {latest.name: "latest"}
        for age, (successor, release) in enumerate(pairwise(self.published), 1):
            if release.name == latest.manifest.best:
                reasons[release.name] = "best"
            elif age < newest:
                reasons[release.name] = "recent"
            elif now - successor.finished < grace:
                reasons[release.name] = "recently superseded"
        for release in self.unlinked:
            # A paused run may yet publish one that follows the latest.
            if release.manifest.previous == latest.name or now - release.finished < grace:
                reasons[release.name] = "unpublished"
        others = (*self.published[1:], *self.unlinked)
        return reasons | {release.name: "pinned" for release in others if pin_file(release).is_file()}


def read_history(output: Location) -> History:
    history, latest = History([], [], []), latest_release(output)
    reserved = set((output / NUMBERS).children())
    names = [name for name in (output / "releases").children() if name.isdecimal()]
    # Past a pruned release the links are unknown, so only one that a link skips counts as unpublished.
    expected = latest.number if latest else 0
    for name in sorted(names, key=int, reverse=True):
        if (release := named_release(output, f"releases/{name}")) is None:
            if name in reserved and (folder := output / f"releases/{name}").is_dir():  # so it is ours
                history.unfinished.append(folder)
        elif release.number > expected:
            history.unlinked.append(release)
        else:
            history.published.append(release)
            expected = int((release.manifest.previous or "0").rpartition("/")[2])
    return history
