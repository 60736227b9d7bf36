"""Which of a release's shards can be built upon."""

import json
from dataclasses import dataclass

from factory.release.coco import CocoExport
from factory.release.manifest import Release
from factory.storage import Location


@dataclass(frozen=True)
class Soundness:
    """Checksums a shard only if its file has changed since this work folder last vouched for it."""

    work: Location

    def shards(self, release: Release) -> dict[str, Location]:
        """Those that match the manifest, by checksum."""
        file, stamps = self._record(release), _stamps(release)
        vouched = json.loads(file.read()) if file.is_file() else {}
        return {
            shard.sha256: release.folder / shard.path
            for shard in release.manifest.shards
            if shard.path in stamps
            and (
                vouched.get(shard.path) == stamps[shard.path]
                or (release.folder / shard.path).sha256() == shard.sha256
            )
        }

    def vouch(self, release: Release) -> None:
        self._record(release).write(json.dumps(_stamps(release)).encode())

    def _record(self, release: Release) -> Location:
        return self.work / f"checked/release-{release.folder.name}.json"


def has_every_file(release: Release) -> bool:
    """Besides shards and loose images, which `verify` checks."""
    paths = {"README.md", "rejects.parquet"}
    if "coco" in release.manifest.recipe["output"]["formats"]:
        export = CocoExport(release.folder, release.manifest)
        paths |= {export.file(part, kind) for part in export.parts() for kind in export.kinds}
    return all((release.folder / path).is_file() for path in paths)


def _stamps(release: Release) -> dict[str, str]:
    return {f"data/{entry.path}": entry.stamp for entry in (release.folder / "data").walk()}
