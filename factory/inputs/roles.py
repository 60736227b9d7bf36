"""Opening a recipe's inputs."""

import hashlib

import pyarrow as pa
import pyarrow.compute as pc

from factory.errors import InputError, Reject
from factory.inputs.source import Source, open_source
from factory.release.manifest import Release
from factory.seeds import digest, evenly
from factory.settings.data import ClassSettings, InputSettings
from factory.settings.recipe import Recipe
from factory.sources.frames import Frames
from factory.sources.reader import FALSE_COLOUR
from factory.storage import locate
from factory.units.plan import identify

PROBED_FRAMES = 8


def open_inputs(recipe: Recipe, latest: Release | None) -> tuple[Source, Source | None]:
    """The source, with the category ids of the releases before it, and the target if there is one."""
    if recipe.source.path is None:
        raise InputError("source.path is not set; add source.path=FOLDER")
    known = latest.manifest.known_categories() if latest else ()
    source = open_source(recipe.source, recipe.classes, known=known)
    return source, None if recipe.target.path is None else open_target(recipe)


def open_target(recipe: Recipe) -> Source:
    colour = recipe.source.colour_target
    return open_source(recipe.target, recipe.classes, role="target", labelled=False, colour=colour)


def some_frames(path: str, count: int) -> Frames:
    """Of a folder, a video or a release, without labels."""
    try:
        source = open_source(InputSettings(path=path), ClassSettings(), labelled=False)
    except InputError as error:  # whose remedies are a recipe's keys
        cause = str(error).removeprefix("source.path: ").partition("; ")[0]
        raise InputError(f"{cause}; name a release, or a folder of images alone") from None
    return Frames(source.reader, source.items).some(count)


def refuse_false_colour(target: Source) -> None:
    """A fit would pass over such frames, and learn from the rest or from nothing."""
    items = split_or_all(target, "train")
    for position in evenly(len(items), PROBED_FRAMES):
        try:
            target.reader.read(items.slice(position, 1).to_pylist()[0])
        except Reject as reject:
            if reject.reason == FALSE_COLOUR:
                raise InputError(f"target.path: {reject.detail}") from None


def split_or_all(source: Source, split: str) -> pa.Table:
    """A source's items of one split. A source with a single split was named for the purpose."""
    splits = pc.unique(source.items["split"]).to_pylist()
    if split not in splits and len(splits) > 1:
        raise InputError(
            f"an input has the splits {', '.join(splits)} but no {split}; "
            f"name one split's folder, or list some of its images in a {split}.txt"
        )
    return source.items.filter(pc.equal(source.items["split"], split)) if len(splits) > 1 else source.items


def training_items(recipe: Recipe, source: Source) -> pa.Table:
    """The source's items without those that the release holds out."""
    items = split_or_all(source, "train")
    if not recipe.output.val_fraction:
        return items
    items = identify(items, "source", recipe.output.val_fraction)
    return items.filter(pc.equal(items["release_split"], items["split"]))


def training_frames(
    recipe: Recipe, source: Source, target: Source | None
) -> tuple[dict[str, Frames], dict[str, str]]:
    """What a translator is fitted on, and fingerprints of that, both by role."""
    sides = {"source": (source, training_items(recipe, source))}
    if target:
        sides["target"] = target, split_or_all(target, "train")
    return (
        {role: Frames(side.reader, items, recipe.geometry) for role, (side, items) in sides.items()},
        {role: fingerprint(items, "source_id", "stamp") for role, (_, items) in sides.items()},
    )


def camera(section: InputSettings) -> str:
    """Tells one input from another, but not one from itself with other frames."""
    return digest([path and str(locate(path)) for path in (section.path, section.images)], section.include)


def fingerprint(table: pa.Table, *columns: str) -> str:
    """A hash of some text columns, in order."""
    hasher = hashlib.sha256()
    for batch in table.select(list(columns)).to_batches(max_chunksize=65536):
        lines = pc.binary_join_element_wise(*batch.columns, "\t", null_handling="replace")
        hasher.update("".join(f"{line}\n" for line in lines.to_pylist()).encode())
    return hasher.hexdigest()[:24]
