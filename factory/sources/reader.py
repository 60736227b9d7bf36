"""From one row of a source's items to a sample. This is the part of a source that workers get."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, repeat
from operator import itemgetter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from factory.columns import Column
from factory.errors import Reject
from factory.imaging import TURNS, decode_turned, is_colour
from factory.isolation import guarded, is_wary
from factory.labels.geometry import turn_labels_upright
from factory.labels.model import Labels, Size
from factory.sample import Sample
from factory.settings.data import MIN_SIDE
from factory.sources.fetching import Fetcher, Item
from factory.sources.layout import Parser, RawLabels, blaming

FALSE_COLOUR = "false_colour"
MISSING = ("missing_image", "missing_mask")


@dataclass(frozen=True)
class Fetched:
    """An item's bytes. `hash` covers its image and labels, but not their dates or numbering."""

    item: Item
    image: bytes
    mask: bytes
    hash: str


class Decoder(ABC):
    """For items that are no ordinary images. Its `repr`, and an item's `place`, go into that item's hash."""

    @abstractmethod
    def decode(self, fetched: Fetched, reader: Reader) -> Sample:
        """`reader` has the split's category ids, and `decode_image` for whatever is ordinary."""


@dataclass(frozen=True)
class SplitReader:
    """`scene_ids` and `published_ids` give the category id for each of the split's own class ids."""

    fetcher: Fetcher
    parser: Parser
    scene_ids: Mapping[str, int]
    published_ids: Mapping[str, int]
    # Covers what the split's class ids mean, and how its labels are parsed.
    signature: str
    decoder: Decoder | None = None


Ready = tuple[Item, Callable[[], Sample]]


@dataclass(frozen=True)
class Reader:
    """A bad item raises Reject. Any other fault of the storage raises OSError, and is no reject.

    `fingerprint` covers everything but an item's own `Fetched.hash` that affects its sample.
    """

    splits: Mapping[str, SplitReader]
    names: Mapping[int, str]
    things: frozenset[int]
    drop_empty: bool
    label_frame: str
    fingerprint: str
    gray_only: bool = False  # as brightness says nothing of heat in a false-colour frame
    columns: tuple[Column, ...] = ()

    def read(self, item: Item) -> Sample:
        return guarded(partial(self._read, item))

    def fetch_ahead(self, items: Sequence[Item]) -> Iterator[Fetched | None]:
        """The bytes of items of one split. `fetch` has to be asked about a None."""

        def attempt(item: Item) -> Fetched | None:
            with suppress(Reject):
                return self.fetch(item)
            return None

        if is_wary() or not items:
            return repeat(None, len(items))
        return self.splits[items[0]["split"]].fetcher.each(attempt, items)

    def ready(self, items: pa.Table) -> Iterator[Ready]:
        """Each item, and what is left of reading it, for threads. A video has to be fetched in order."""
        for batch in items.to_batches(max_chunksize=256):
            for _, same_split in groupby(batch.to_pylist(), itemgetter("split")):
                for item, fetched in zip(group := list(same_split), self.fetch_ahead(group), strict=True):
                    yield item, partial(self.decode, fetched) if fetched else partial(self.read, item)

    def fetch(self, item: Item) -> Fetched:
        split = self.splits[item["split"]]
        with blaming(item["source_id"]):
            if item["reason"]:
                raise Reject(item["reason"], item["detail"])
            image, mask = split.fetcher.fetch(item)
            annotations = split.parser.canonical(item["annotations"])
        context = f"{split.signature} {item['width']} {item['height']}".encode()
        context += f" {item['place']}".encode() if split.decoder else b""
        return Fetched(item, image, mask, digest(image, mask, annotations, context))

    def decode(self, fetched: Fetched) -> Sample:
        split = fetched.item["split"]
        with blaming(fetched.item["source_id"]):
            decoder = self.splits[split].decoder
            sample = decoder.decode(fetched, self) if decoder else self.decode_image(fetched)
            labels = sample.labels
            if self.drop_empty and not (labels.objects or (labels.panoptic and labels.panoptic.segments)):
                raise Reject("empty", "it shows none of the kept classes, and drop_empty is set")
        return replace(sample, split=split)

    def decode_image(self, fetched: Fetched, *, keep_depth: bool = False) -> Sample:
        notes: Counter[str] = Counter()
        image, orientation = decode_turned(fetched.image, keep_depth=keep_depth)
        _check_frame(image)
        if self.gray_only and is_colour(image):
            raise Reject(FALSE_COLOUR, "it is in colour; export the camera's frames in gray, white for hot")
        labels, scene = self.labels(fetched, (image.shape[1], image.shape[0]), orientation, notes)
        return Sample(fetched.item["source_id"], image, labels, scene, self.names, dict(+notes))

    def _read(self, item: Item) -> Sample:
        return self.decode(self.fetch(item))

    def labels(
        self, fetched: Fetched, upright: Size, orientation: int, notes: Counter[str]
    ) -> tuple[Labels, Labels]:
        """Those to publish, and the whole scene."""
        item, split = fetched.item, self.splits[fetched.item["split"]]
        orientation = orientation if split.scene_ids else 1
        stored = upright[::-1] if TURNS[orientation][0] else upright
        prefers_stored = self.label_frame == "stored"
        claimed = (item["width"], item["height"]) if item["width"] and item["height"] else None
        sizes = (stored, upright) if prefers_stored else (upright, stored)
        parsed = split.parser.parse(
            RawLabels(fetched.mask, item["annotations"], claimed, sizes, notes), split.scene_ids
        )
        size_tells = stored != upright and bool(claimed or (fetched.mask and split.parser.states_size))
        notes["label_frame_assumed"] += orientation != 1 and not size_tells
        needs_turn = orientation != 1 and (prefers_stored if stored == upright else parsed.size == stored)

        def build(ids: Mapping[str, int]) -> Labels:
            labels = parsed.build(ids, self.things)
            return turn_labels_upright(labels, stored, orientation) if needs_turn else labels

        labels = build(split.published_ids)
        return labels, labels if split.scene_ids == split.published_ids else build(split.scene_ids)


def digest(*parts: bytes) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(len(part).to_bytes(8, "little"))
        hasher.update(part)
    return hasher.hexdigest()


def _check_frame(image: NDArray[np.uint8]) -> None:
    height, width = image.shape[:2]
    if min(height, width) < MIN_SIDE:
        raise Reject("too_small", f"it is {width}x{height}, and each side needs {MIN_SIDE} pixels")
    if (image[0] == image[0, 0]).all() and (image == image[0]).all():
        raise Reject("blank", "all of its pixels have one colour")
