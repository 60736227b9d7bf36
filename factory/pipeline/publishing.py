"""Giving a draft a folder: as the latest release, or as a refused one."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from factory.engine.session import Session
from factory.pipeline.assembly import Draft
from factory.release.coco import CocoExport, Part
from factory.release.manifest import MANIFEST, Manifest, Release
from factory.release.publish import Publisher
from factory.storage import Location
from factory.tally import Tally

ROWS_WORTH_A_POOL = 2000  # fewer are exported in the time that its workers take to start
WANTED = "wanted_formats.json"


def publish(draft: Draft, publisher: Publisher, session: Session) -> Release:
    def fill(release: Release) -> Manifest:
        manifest = release.manifest
        with session.tally.timing("copy", manifest.counts.read):
            draft.write_data(release.folder)
        if "coco" in manifest.formats:
            _write_coco(CocoExport(release.folder, manifest), session)
        return replace(manifest, stages=manifest.stages or session.tally.throughput())

    return publisher.publish(draft.manifest, fill)


def keep_refused(draft: Draft, reason: str, work: Location) -> Release:
    """Its exports wait until someone promotes it."""
    release = Release(work / f"refused/{draft.manifest.content}", draft.manifest.in_formats(["parquet"]))
    release.folder.delete()
    draft.write_data(release.folder)
    (release.folder / "reason.txt").write(f"Not published: {reason}.\n".encode())
    (release.folder / WANTED).write(json.dumps(draft.manifest.formats).encode())
    (release.folder / MANIFEST).write(release.manifest.encode())
    return release


def wanted_formats(release: Release) -> list[str]:
    file = release.folder / WANTED
    return json.loads(file.read()) if file.is_file() else release.manifest.formats


def _write_coco(export: CocoExport, session: Session) -> None:
    rows = export.manifest.counts.rows
    if rows > ROWS_WORTH_A_POOL:
        session.map("Writing COCO", partial(_coco_writer, export), export.parts(), rows)
    else:
        for part in export.parts():
            session.tally.add(_coco_writer(export, "cpu")(part))
    export.merge()


def _coco_writer(export: CocoExport, device: str) -> Callable[[Part], Tally]:
    def write(part: Part) -> Tally:
        tally = Tally(done=part.shard.rows)
        with tally.timing("export", part.shard.rows):
            export.write(part)
        return tally

    return write
