"""Which of a release's shards can be built upon."""

import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

from factory.exports import own_exports
from factory.release.manifest import Release, Shard
from factory.storage import Location


@dataclass(frozen=True)
class Soundness:
    """Checksums a shard only if its file has changed since this work folder last vouched for it."""

    work: Location

    def shards(self, release: Release) -> dict[str, Location]:
        """Those that match the manifest, by checksum."""
        stamps, vouched = _stamps(release), {}
        with suppress(FileNotFoundError, ValueError):
            vouched = json.loads(self._record(release).read())

        def is_sound(shard: Shard) -> bool:
            return shard.path in stamps and (
                vouched.get(shard.path) == stamps[shard.path]
                or (release.folder / shard.path).recorded_sha256() == shard.sha256
            )

        shards = release.manifest.shards
        sound = compress(shards, release.folder.each(is_sound, shards))
        return {shard.sha256: release.folder / shard.path for shard in sound}

    def vouch(self, release: Release) -> None:
        self._record(release).write(json.dumps(_stamps(release)).encode())

    def _record(self, release: Release) -> Location:
        return self.work / f"checked/release-{release.folder.name}.json"


def has_every_file(release: Release) -> bool:
    """Besides shards and loose images, which `verify` checks."""
    paths = {"README.md", "rejects.parquet"}
    paths |= {f"{export.name}/{path}" for export in own_exports(release) for path in export.main_paths()}
    return all(release.folder.each(lambda path: (release.folder / path).is_file(), paths))


def _stamps(release: Release) -> dict[str, str]:
    """Without a disk's ctime, which changes whenever a release that shares the shard comes or goes."""
    entries = (release.folder / "data").walk()
    return {f"data/{entry.path}": ":".join(entry.stamp.split(":")[:2]) for entry in entries}
