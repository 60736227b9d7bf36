"""`factory export`: another format, from a release's Parquet shards."""

import json
from collections import Counter

from factory.commands.result import Result, losses_text
from factory.console import Console
from factory.errors import InputError
from factory.exports import EXPORTS
from factory.exports.base import parts_of
from factory.output.card import credits_page
from factory.output.sharing import each_part
from factory.release.manifest import LATEST, Release, open_release
from factory.storage import Location, locate

MARKER = "export.json"


def export(release: str, format: str, to: str | None, console: Console) -> Result:
    found = open_release(locate(release))
    EXPORTS[format].check(found.manifest.labels)
    found.require_whole()
    folder = _destination(found, format, to)
    origin = {"format": format, "content": found.manifest.content}
    marker = folder / MARKER
    # The same export may be finished or repeated in place, since it writes the same files.
    is_same = marker.is_file() and origin.items() <= json.loads(marker.read()).items()
    if not is_same and (folder.is_file() or folder.children()):
        raise InputError(f"{folder} holds something else; name a new folder with --to")
    marker.write(json.dumps(origin | {"finished": False}).encode())

    writer, lost, done = EXPORTS[format](found, folder), Counter[str](), 0
    with console.progress("Exporting", found.manifest.counts.rows, "images") as show:
        show(0)
        for part, counts in zip(parts_of(found), each_part(writer.write, found), strict=True):
            lost += counts
            show(done := done + part.shard.rows)
    writer.finish()
    (folder / "README.md").write(credits_page(found).encode())
    marker.write(json.dumps(origin | {"finished": True, "lost": lost}).encode())
    data = {"status": "exported", "release": found.folder, "path": folder, "rows": done, "lost": dict(lost)}
    return Result(data, "\n".join([f"Wrote {done} images to {folder}", *losses_text({format: lost})]))


def _destination(release: Release, format: str, to: str | None) -> Location:
    home = release.output if (release.output / LATEST).is_file() else release.folder
    folder = locate(to or f"{home.name}-{release.folder.name}-{format}")
    if release.folder.holds(folder) or (home / "releases").holds(folder):
        raise InputError(f"{folder} lies among the releases, which never change; name another with --to")
    return folder
