"""Making a release visible: shards first, then the manifest, `latest.json` last."""

import json
from collections.abc import Callable

from factory.errors import BusyError
from factory.release.card import data_card
from factory.release.manifest import LATEST, MANIFEST, Manifest, Release, latest_release
from factory.storage import Location

# A release's folder can be removed; its entry here stays, so that its number is never used again.
NUMBERS = ".numbers"


class Publisher:
    """Remembers the release that a run started from, and replaces only that one."""

    def __init__(self, output: Location, latest: Release | None) -> None:
        self.output, self.latest = output, latest
        self._pointer = (output / LATEST).read() if latest else None
        if latest_release(output) != latest:
            raise self._overtaken()

    def publish(self, manifest: Manifest, fill: Callable[[Release], None]) -> Release:
        """`fill` writes the data into the new release's folder."""
        self._remove_unfinished()
        release = Release(self._reserve(), manifest)
        fill(release)
        (release.folder / "README.md").write(data_card(release).encode())
        (release.folder / MANIFEST).write(manifest.encode())
        if not (self.output / LATEST).swap(json.dumps({"release": release.name}).encode(), self._pointer):
            raise self._overtaken()
        return release

    def _overtaken(self) -> BusyError:
        return BusyError(f"another run published to {self.output} in the meantime; run again")

    def _reserve(self) -> Location:
        names = [*(self.output / NUMBERS).children(), *(self.output / "releases").children()]
        number = max((int(name) for name in names if name.isdecimal()), default=0) + 1
        while not (self.output / f"{NUMBERS}/{number:06d}").swap(b"", None):
            number += 1
        return self.output / f"releases/{number:06d}"

    def _remove_unfinished(self) -> None:
        """What a killed run left behind: newer than the latest release, and without a manifest."""
        newest = self.latest.folder.name if self.latest else ""
        for name in (self.output / NUMBERS).children():
            folder = self.output / f"releases/{name}"
            if name.isdecimal() and name > newest and not (folder / MANIFEST).is_file():
                folder.delete()
