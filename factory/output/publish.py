"""Making a release visible: shards first, then the manifest, `latest.json` last."""

import json
import uuid
from collections.abc import Callable
from dataclasses import replace

from factory.errors import BusyError
from factory.output.card import data_card
from factory.release.manifest import LATEST, MANIFEST, Manifest, Release, latest_release, now
from factory.storage import Claim, Location

# A release's folder can be removed; its entry here stays, so that its number is never used again.
NUMBERS = ".numbers"


class Publisher:
    """Remembers the release that a run started from, and replaces only that one."""

    def __init__(self, output: Location, latest: Release | None, claim: Claim) -> None:
        self.output, self.latest, self.claim = output, latest, claim
        self._pointer = (output / LATEST).read() if latest else None
        if latest_release(output) != latest:
            raise self._overtaken()

    def publish(self, manifest: Manifest, fill: Callable[[Release], Manifest]) -> Release:
        """`fill` writes the data into the new release's folder, and returns its final manifest."""
        number = self._reserve()
        # Whoever takes the claim from here on gets a higher number, so the lower ones are ours to clear.
        self.claim.confirm()
        self._remove_unfinished(number)
        folder = self.output / f"releases/{number:06d}"
        manifest = replace(manifest, created=now(), previous=self.latest.name if self.latest else None)
        try:
            release = Release(folder, replace(fill(Release(folder, manifest)), finished=now()))
        except Exception:
            if not folder.is_remote:  # a full disk needs its room back, and a store that fails would stall
                folder.delete()
            raise
        (folder / "README.md").write(data_card(release).encode())
        (folder / MANIFEST).write(release.manifest.encode())
        # Nobody clears a folder with a manifest, but a run that took over earlier may have cleared this one.
        self.claim.confirm()
        if not (self.output / LATEST).swap(json.dumps({"release": release.name}).encode(), self._pointer):
            raise self._overtaken()
        return release

    def _overtaken(self) -> BusyError:
        return BusyError(f"another run published to {self.output} in the meantime; run again")

    def _reserve(self) -> int:
        names = [*(self.output / NUMBERS).children(), *(self.output / "releases").children()]
        number = max((int(name) for name in names if name.isdecimal()), default=0) + 1
        while not (self.output / f"{NUMBERS}/{number:06d}").swap(uuid.uuid4().hex.encode(), None):
            number += 1
        return number

    def _remove_unfinished(self, own: int) -> None:
        """What a killed run left behind: newer than the latest release, and without a manifest."""
        newest = self.latest.number if self.latest else 0
        for name in (self.output / NUMBERS).children():
            folder = self.output / f"releases/{name}"
            if name.isdecimal() and newest < int(name) < own and not (folder / MANIFEST).is_file():
                folder.delete()
