"""What each layout supplies: an index of its items, and a parser of one item's labels."""

import logging
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from factory.columns import Column
from factory.errors import Reject
from factory.labels.model import Labels, Size
from factory.sources.classes import SourceClass
from factory.sources.fetching import Fetcher
from factory.sources.listing import UNSPLIT, list_files, split_folders, wholly_split
from factory.storage import Entry, Location

if TYPE_CHECKING:
    from factory.sources.coco_file import CocoFile
    from factory.sources.reader import Decoder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    """One split of a source. `labels` is a folder or a file, and `members` picks among the images."""

    format: str
    images: Location
    labels: Location | None = None
    class_list: Location | None = None
    coco: CocoFile | None = None
    split: str = UNSPLIT
    # The split as the source spells it, such as `val2017`.
    spelling: str = ""
    members: frozenset[str] | None = None
    names: Mapping[int, str] = field(default_factory=dict)
    boxes_only: bool = False
    credits: dict[str, Any] = field(default_factory=dict)

    def files(self) -> Mapping[str, Entry]:
        """Those in `images`. One file in a home folder is no reason to walk all of that."""
        return list_files(self.images, nested=self.members is None or any("/" in m for m in self.members))


def paired_parts(whole: Part) -> list[Part]:
    """A part for each split folder of its labels, or else itself."""
    splits = wholly_split(whole.labels) if whole.labels else {}
    if not splits or not whole.labels:
        return [whole]
    for name in split_folders(whole.images).keys() - splits.keys():
        leave_out(whole.images / name)
    return [
        replace(whole, images=whole.images / name, labels=whole.labels / name, split=split, spelling=name)
        for name, split in splits.items()
    ]


def leave_out(split: object) -> None:
    log.warning("%s holds no labels, and is left out", split)


class Listed(NamedTuple):
    """One item as an index finds it. `width` and `height` are what its annotations claim, or 0."""

    source_id: str
    image: Entry | None = None
    mask: Entry | None = None
    annotations: Sequence[msgspec.Raw] = ()
    width: int = 0
    height: int = 0
    problem: Reject | None = None
    place: str | None = None  # where its fetcher finds it, if not by its name

    def annotations_json(self) -> bytes:
        return b"[%b]" % b",".join(self.annotations)


@dataclass(frozen=True)
class RawLabels:
    """One item's labels as stored, and the image they belong to."""

    mask: bytes
    annotations: bytes
    claimed: Size | None
    # The sizes that labels of this image may have, the likelier first.
    sizes: tuple[Size, ...]
    notes: Counter[str]

    def checked(self, size: Size) -> Size:
        if size not in self.sizes:
            labels, image = ("{}x{}".format(*each) for each in (size, self.sizes[0]))
            raise Reject("size_differs", f"the labels are {labels} but the image is {image}; make them agree")
        return size


class Parsed(NamedTuple):
    """`build` takes the category id for each source class id, and the category ids that are things."""

    size: Size
    build: Callable[[Mapping[str, int], Container[int]], Labels]


class Parser:
    """Subclasses are small and picklable, since every worker gets one."""

    states_size = True  # whether its label files do

    def parse(self, raw: RawLabels, class_ids: Container[str]) -> Parsed:
        """This base class stands for frames without labels."""
        return Parsed(raw.sizes[0], lambda ids, things: Labels())

    def canonical(self, annotations: bytes) -> bytes:
        """The annotations without what cannot affect a sample, such as spacing and numbering."""
        return annotations


@dataclass(frozen=True, kw_only=True)
class Index:
    """One split of a source. `rows` can be gone through once; `is_sorted` keeps them in their order."""

    fetcher: Fetcher
    rows: Iterable[Listed]
    is_sorted: bool = False
    lacks_labels: bool = False  # unlike the rest of its layout
    parser: Parser = field(default_factory=Parser)
    classes: Sequence[SourceClass] = ()
    kinds: frozenset[str] = frozenset()
    credits: dict[str, Any] = field(default_factory=dict)
    format: str = "images"
    folder: Location | None = None  # of its images
    decoder: Decoder | None = None
    columns: tuple[Column, ...] = ()  # the same in every split


@contextmanager
def blaming(what: object) -> Iterator[None]:
    """Put the file that a reject is about in front of its detail."""
    try:
        yield
    except Reject as reject:
        raise Reject(reject.reason, f"{what}: {reject.detail}") from None
