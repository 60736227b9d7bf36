"""Giving a draft a folder: as the latest release, or as a refused one."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from factory.engine.session import Session
from factory.exports import own_exports
from factory.exports.base import Export, Part, parts_of
from factory.output.publish import Publisher
from factory.pipeline.assembly import Draft
from factory.release.manifest import MANIFEST, Manifest, Release
from factory.report.page import Background, report_pages
from factory.storage import Location
from factory.tally import Tally
from factory.workspace import user_marker

# Fewer are exported in the time that its workers take to start.
ROWS_WORTH_A_POOL, REMOTE_ROWS_WORTH_A_POOL = 10_000, 1000
WANTED, REPORT = "wanted_formats.json", "report.html"


def publish(draft: Draft, publisher: Publisher, session: Session, background: Background) -> Release:
    def fill(release: Release) -> Manifest:
        with session.tally.timing("copy", release.manifest.counts.read):
            draft.write_data(release.folder)
        manifest = replace(release.manifest, lost=_export(release, session))
        with session.tally.timing("report"):
            _report(Release(release.folder, manifest), publisher.latest, background, session.work)
        return replace(manifest, stages=manifest.stages or session.tally.throughput())

    user_marker(session.work, publisher.output).write(b"")
    return publisher.publish(draft.manifest, fill)


def keep_refused(
    draft: Draft, reason: str, work: Location, latest: Release | None, background: Background
) -> Release:
    """Its exports wait until someone promotes it."""
    release = Release(work / f"refused/{draft.manifest.content}", draft.manifest.in_formats(["parquet"]))
    release.folder.delete()
    draft.write_data(release.folder)
    _report(release, latest, background, work)
    (release.folder / "reason.txt").write(f"Not published: {reason}.\n".encode())
    (release.folder / WANTED).write(json.dumps(draft.manifest.formats).encode())
    (release.folder / MANIFEST).write(release.manifest.encode())
    return release


def wanted_formats(release: Release) -> list[str]:
    file = release.folder / WANTED
    return json.loads(file.read()) if file.is_file() else release.manifest.formats


def _report(release: Release, latest: Release | None, background: Background, work: Location) -> None:
    if release.manifest.has_report:
        shared, private = report_pages(release, latest.manifest if latest else None, background)
        (release.folder / REPORT).write(shared)
        (work / REPORT).write(private)


def _export(release: Release, session: Session) -> dict[str, dict[str, int]]:
    """Returns what each format cannot hold."""
    exports, rows = own_exports(release), release.manifest.counts.rows
    parts = parts_of(release) if exports else []
    if rows > (REMOTE_ROWS_WORTH_A_POOL if release.folder.is_remote else ROWS_WORTH_A_POOL):
        session.map("Exporting", partial(_exporter, exports), parts, rows)
    else:
        for part in parts:
            session.tally.add(_exporter(exports, "cpu")(part))
    lost: dict[str, dict[str, int]] = {}
    for (name, what), count in sorted(session.tally.lost.items()):
        lost.setdefault(name, {})[what] = count
    for export in exports:
        export.finish()
    return lost


def _exporter(exports: list[Export], device: str) -> Callable[[Part], Tally]:
    def write(part: Part) -> Tally:
        tally = Tally(done=part.shard.rows)
        with tally.timing("export", part.shard.rows):
            for export in exports:
                tally.lost.update({(export.name, what): count for what, count in export.write(part).items()})
        return tally

    return write
