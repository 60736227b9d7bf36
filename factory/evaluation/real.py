"""Labelled real frames, and the reasons for which they could not give an honest score."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.errors import InputError
from factory.evaluation.feeds import Feed, Piece, source_feed
from factory.imaging import is_colour, to_gray
from factory.inputs import open_source
from factory.inputs.roles import split_or_all
from factory.labels.model import Category
from factory.seeds import digest
from factory.settings.recipe import Recipe

SPLITS = {"validation": "val", "test": "test", "real": "train"}
THUMBNAIL = 32
# The largest difference between two thumbnails of one frame, in deviations. Saving again or resizing
# makes up to about 0.3; neighbouring frames of a moving camera differ by more than 1.
SAME_FRAME = 0.4


@dataclass(frozen=True)
class RealFrames:
    """`categories` are the release's that these frames label too; their other classes are background."""

    role: str
    feed: Feed
    categories: tuple[Category, ...]
    kinds: frozenset[str]
    listed_names: frozenset[str]
    colour: bool  # whether the release's sensor sees it

    @property
    def key(self) -> str:
        return digest(self.feed.key, [category.id for category in self.categories])

    def read_prints(self) -> Prints:
        """Reads every frame; refuses colour ones of a gray sensor, and a set with nothing to score."""
        names, thumbnails, labelled = [], [], False
        for frame in self.feed:
            if not self.colour and is_colour(frame.image):
                raise InputError(
                    f"{self.role}.path: {frame.source_id} is a colour photograph or in false colour; "
                    f"give the thermal camera's gray frames (see {self.role}.images)"
                )
            labelled = labelled or bool(
                frame.labels.objects or (frame.labels.panoptic and frame.labels.panoptic.segments)
            )
            names.append(frame.source_id)
            thumbnails.append(_thumbnail(frame.image))
        if not names:
            raise InputError(f"{self.role}.path: none of its frames can be read; `factory inspect` says why")
        if not labelled:
            shared = ", ".join(category.name for category in self.categories)
            raise InputError(
                f"{self.role}.path: no frame shows a class of the release ({shared}); see classes.map"
            )
        return Prints(self.role, self.feed.key, names, np.stack(thumbnails))


def open_real(recipe: Recipe, role: str, categories: Sequence[Category]) -> RealFrames:
    opened = recipe.source.for_real_frames(getattr(recipe, role))
    own = open_source(opened, recipe.classes, role=role, known=categories).categories
    by_id = {category.id: category for category in categories}
    shared = [category for category in own if category.id in by_id]
    if not shared:
        theirs, ours = (", ".join(c.name for c in side[:12]) or "none" for side in (own, list(categories)))
        raise InputError(
            f"{role}.path: its classes ({theirs}) match none of the release's ({ours}); "
            "give labelled frames, and match the names with classes.map"
        )
    filtered = replace(opened, classes=tuple(category.name for category in shared))
    source = open_source(filtered, recipe.classes, role=role, known=categories)
    feed = source_feed(f"{role}.path", source.reader, split_or_all(source, SPLITS[role]))
    scored = tuple(by_id[category.id] for category in shared)
    return RealFrames(role, feed, scored, source.kinds, source.listed_names, recipe.source.colour_target)


@dataclass(frozen=True)
class Prints:
    """Enough of each held-out frame to know it again under another name, format, size or gain."""

    role: str
    key: str
    names: list[str]
    thumbnails: NDArray[np.float32]

    @property
    def content(self) -> str:
        """Unlike `key`, it stays when the frames are copied or labelled again."""
        return hashlib.sha256(self.thumbnails.tobytes()).hexdigest()[:24]

    def refuse_copies(self, name: str, piece: Piece) -> int:
        """Raise if a frame of this piece of training data is one of them; return how many it has."""
        frames = 0
        for frame in piece():
            frames += 1
            thumbnail = _thumbnail(frame.image)
            nearest = int((self.thumbnails @ thumbnail).argmax())
            if np.abs(self.thumbnails[nearest] - thumbnail).max() <= SAME_FRAME:
                raise InputError(
                    f"{self.role}.path: {self.names[nearest]} must be held out, but also occurs as "
                    f"{frame.source_id} in {name}; remove it from one of them"
                )
        return frames


def _thumbnail(image: NDArray[np.uint8]) -> NDArray[np.float32]:
    gray = to_gray(image).astype(np.float32)
    small = cv2.resize(gray, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA).ravel()
    return np.asarray((small - small.mean()) / (small.std() + 1e-3), np.float32)
