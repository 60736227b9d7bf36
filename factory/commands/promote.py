"""`factory promote`: publish an earlier or refused release under a new number."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from factory.commands.result import Result
from factory.console import Console
from factory.engine.session import open_session
from factory.errors import InputError
from factory.exports import check_formats
from factory.labels.model import Category
from factory.output.publish import Publisher
from factory.output.soundness import Soundness
from factory.pipeline.assembly import Draft
from factory.pipeline.origins import own_folders
from factory.pipeline.publishing import publish, wanted_formats
from factory.release.manifest import Release, latest_release, open_release
from factory.release.tables import read_table
from factory.report.page import Background
from factory.sources.classes import name_key
from factory.storage import locate
from factory.workspace import output_folder, work_folder


def promote(release: str, overrides: Sequence[str], console: Console) -> Result:
    found = open_release(locate(release))
    recipe = own_folders(found, [f"output.formats={','.join(wanted_formats(found))}", *overrides])
    output, work = output_folder(recipe), work_folder(recipe)
    check_formats(recipe.output.formats, found.manifest.labels)
    if output == found.folder:
        raise InputError(f"{found.folder} lies in no output folder; name one with output.path=FOLDER")
    with open_session(recipe, console, work, output) as session:
        latest = latest_release(output)
        if latest == found:
            return Result({"status": "current", "release": found.folder}, f"Already current: {found.folder}")
        if len(Soundness(work).shards(found)) < len(found.manifest.shards):
            raise InputError(f"{found.folder} has damaged shards; `factory verify` names them")
        manifest = replace(
            found.manifest.in_formats(recipe.output.formats),
            retired_categories=_retired(found, latest),
            promoted_from=f"{found.folder.parent.name}/{found.folder.name}",
            best=None,  # whoever promotes a release has overruled the scores of those before it
        )
        draft = Draft(manifest, found.shard_files(), read_table(found.folder / "rejects.parquet"))
        published = publish(draft, Publisher(output, latest, session), session, Background())
        Soundness(work).vouch(published)
    data = {"status": "published", "release": published.folder, "counts": asdict(manifest.counts)}
    return Result(data, f"Published {found.folder} as {published.folder}")


def _retired(release: Release, latest: Release | None) -> tuple[Category, ...]:
    """The ids that stay reserved. A refused release may have used one that has since got another meaning."""
    known = {category.id: category for category in latest.manifest.known_categories()} if latest else {}
    by_name = {name_key(category.name): category for category in known.values()}
    for own in release.manifest.known_categories():
        other = known.get(own.id) or by_name.get(name_key(own.name), own)
        if (other.id, name_key(other.name)) != (own.id, name_key(own.name)):
            raise InputError(
                f"{release.folder} has `{own.name}` as category {own.id}, but the output has "
                f"`{other.name}` as {other.id}; run its recipe again, and promote that"
            )
        known[own.id] = own
    current = {category.id for category in release.manifest.categories}
    return tuple(known[id] for id in sorted(known.keys() - current))
