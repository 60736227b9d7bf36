"""Opening a recipe's inputs."""

import hashlib

import pyarrow as pa
import pyarrow.compute as pc

from factory.errors import InputError
from factory.release.manifest import Release
from factory.release.plan import identify
from factory.seeds import digest
from factory.settings.recipe import Recipe
from factory.sources import Source, open_source
from factory.storage import locate


def open_inputs(recipe: Recipe, latest: Release | None) -> tuple[Source, Source | None]:
    """The source, with the category ids of the releases before it, and the target if there is one."""
    if recipe.source.path is None:
        raise InputError("source.path is not set; add source.path=FOLDER")
    known = latest.manifest.known_categories() if latest else ()
    source = open_source(recipe.source, recipe.classes, known=known)
    if recipe.target.path is None:
        return source, None
    return source, open_source(recipe.target, recipe.classes, role="target", labelled=False)


def split_or_all(source: Source, split: str) -> pa.Table:
    """A source's items of one split. A source with a single split was named for the purpose."""
    splits = pc.unique(source.items["split"]).to_pylist()
    if split not in splits and len(splits) > 1:
        raise InputError(
            f"an input has the splits {', '.join(splits)} but no {split}; name one split's folder"
        )
    return source.items.filter(pc.equal(source.items["split"], split)) if split in splits else source.items


def training_items(recipe: Recipe, source: Source) -> pa.Table:
    """The source's items without those that the release holds out."""
    items = identify(split_or_all(source, "train"), "source", recipe.output.val_fraction)
    return items.filter(pc.equal(items["release_split"], items["split"]))


def camera(recipe: Recipe) -> str:
    """Tells one target from another, but not one from itself with other frames."""
    target = recipe.target
    return digest([path and str(locate(path)) for path in (target.path, target.images)], target.include)


def fingerprint(table: pa.Table, *columns: str) -> str:
    """A hash of some text columns, in order."""
    hasher = hashlib.sha256()
    for batch in table.select(list(columns)).to_batches(max_chunksize=65536):
        lines = pc.binary_join_element_wise(*batch.columns, "\t", null_handling="replace")
        hasher.update("".join(f"{line}\n" for line in lines.to_pylist()).encode())
    return hasher.hexdigest()[:24]
