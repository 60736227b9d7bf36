"""Looking for held-out frames in training data. What has passed is not read again."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from factory.engine.session import Session
from factory.evaluation.feeds import Feed, Piece, source_feed
from factory.evaluation.real import Prints
from factory.release.tables import read_kept, write_table
from factory.seeds import digest
from factory.sources import Reader
from factory.storage import Location
from factory.tally import Tally


def refuse_copies(session: Session, prints: Prints, feed: Feed) -> None:
    """Raise if the feed has one of the frames."""
    if not (marker := session.work / f"checked/{digest(prints.key, feed.key)}").is_file():
        _search(session, prints, feed)
        marker.write(b"")


def refuse_copies_among(session: Session, prints: Prints, name: str, reader: Reader, items: pa.Table) -> None:
    """The same for a source, of which few items change from one run to the next."""
    record = session.work / f"checked/{digest(prints.key, name, reader.fingerprint)}.parquet"
    passed = kept["item"] if (kept := read_kept(record)) else pa.array([], pa.string())
    marks = _marks(items)
    if len(due := items.filter(pc.invert(pc.is_in(marks, passed)))):
        _search(session, prints, source_feed(name, reader, due))
        write_table(record, pa.table({"item": marks}))


@dataclass(frozen=True)
class Seen:
    """The frames that a fit has learnt from. One that has left its input can no longer be searched."""

    folder: Location

    @classmethod
    def by_model(cls, work: Location, sha256: str) -> Seen:
        return cls(work / f"models/{sha256}.seen")

    def add(self, inputs: Mapping[str, pa.Table]) -> None:
        for role, items in inputs.items():
            before = read_kept(file := self.folder / f"{role}.parquet")
            tables = [pa.table({"item": _marks(items)}), *filter(None, [before])]
            write_table(file, pa.table({"item": pc.unique(pa.concat_tables(tables)["item"])}))

    def clear(self, held_out: Iterable[Prints]) -> None:
        """Note that these are not among them."""
        for prints in held_out:
            if not (marker := self.folder / prints.content).is_file():
                marker.write(b"")

    def may_hold(self, held_out: Iterable[Prints], inputs: Mapping[str, pa.Table]) -> bool:
        """Whether they could be among the frames that `inputs` no longer has, by role."""
        if all((self.folder / prints.content).is_file() for prints in held_out):
            return False
        for role, items in inputs.items():
            seen = read_kept(self.folder / f"{role}.parquet")
            if seen is None or not pc.all(pc.is_in(seen["item"], _marks(items))).as_py():
                return True
        return False

    def copy_to(self, other: Seen) -> None:
        for name in self.folder.children():
            (self.folder / name).copy_to(other.folder / name)


def _marks(items: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(items["source_id"], items["stamp"], "/")


def _search(session: Session, prints: Prints, feed: Feed) -> None:
    session.map(
        f"Looking for {prints.role} frames", partial(_finder, prints, feed.name), feed.pieces, len(feed)
    )


def _finder(prints: Prints, name: str, device: str) -> Callable[[Piece], Tally]:
    return lambda piece: Tally(done=prints.refuse_copies(name, piece))
