"""What each layout supplies: an index of its items, and a parser of one item's labels."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from factory.errors import Reject
from factory.labels.model import Labels, Size
from factory.sources.classes import SourceClass
from factory.storage import Entry, Location


class Listed(NamedTuple):
    """One item as an index finds it. `width` and `height` are what its annotations claim, or 0."""

    source_id: str
    image: Entry | None = None
    mask: Entry | None = None
    annotations: Sequence[msgspec.Raw] = ()
    width: int = 0
    height: int = 0
    problem: Reject | None = None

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

    def parse(self, raw: RawLabels, class_ids: Container[str]) -> Parsed:
        """This base class stands for frames without labels."""
        return Parsed(raw.sizes[0], lambda ids, things: Labels())

    def canonical(self, annotations: bytes) -> bytes:
        """The annotations without what cannot affect a sample, such as spacing and numbering."""
        return annotations


@dataclass(frozen=True, kw_only=True)
class Index:
    """One split of a source. `rows` can be gone through once."""

    images: Location
    rows: Iterable[Listed]
    masks: Location | None = None
    parser: Parser = field(default_factory=Parser)
    classes: Sequence[SourceClass] = ()
    kinds: frozenset[str] = frozenset()
    credits: dict[str, Any] = field(default_factory=dict)


@contextmanager
def blaming(what: object) -> Iterator[None]:
    """Put the file that a reject is about in front of its detail."""
    try:
        yield
    except Reject as reject:
        raise Reject(reject.reason, f"{what}: {reject.detail}") from None
