"""Matching images with the label files of the same name."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from factory.errors import Reject
from factory.sources.layout import Listed
from factory.sources.listing import caseless
from factory.storage import Entry, Location

_LABEL_ENDING = re.compile(r"([_-](mask|gt|pixels0)|\.jpe?g|\.png)$", re.I)


def pair_up(
    images: Iterable[Entry], labels: Iterable[Entry], folder: Location, suffix: str, *, required: bool = True
) -> Iterator[Listed]:
    """`labels` lie in `folder`, and `suffix` is what a missing one would end in."""
    frames: dict[str, list[Entry]] = defaultdict(list)
    for entry in images:
        frames[stem_of(entry.path)].append(entry)
    drawn: dict[str, list[Entry]] = defaultdict(list)
    for entry in labels:
        drawn[_image_stem(stem_of(entry.path), frames)].append(entry)
    # Where the data set was made, names that differ only in case or in how accents are composed were one.
    bare = {caseless(stem): stem for stem in frames.keys() - drawn.keys()}
    for stem in sorted(drawn.keys() - frames.keys()):
        if own := bare.pop(caseless(stem), None):
            drawn[own] = drawn.pop(stem)

    for stem, sharing in frames.items():
        found = drawn.pop(stem, [])
        for image in sharing:
            if not found:
                problem = Reject("missing_mask", f"no {stem}{suffix} in {folder}") if required else None
                yield Listed(image.path, image, problem=problem)
            elif len(found) > 1 or len(sharing) > 1:
                files = ", ".join(sorted(entry.path for entry in (*sharing, *found)))
                problem = Reject(
                    "ambiguous_pair", f"{files} share a name; leave one image and one label file"
                )
                yield Listed(image.path, image, problem=problem)
            else:
                yield Listed(image.path, image, found[0])
    for orphans in drawn.values():
        for mask in orphans:
            yield Listed(
                mask.path, mask=mask, problem=Reject("missing_image", f"only {folder} has this name")
            )


def stem_of(path: str) -> str:
    return path.rpartition(".")[0]


def _image_stem(stem: str, frames: Container[str]) -> str:
    """Labels may mirror the images' folders, with `labels` for the last `images`."""
    if stem in frames:
        return stem
    mirrored = "/images/".join(f"/{stem}".rsplit("/labels/", 1))[1:]
    return mirrored if mirrored in frames else _LABEL_ENDING.sub("", stem)
