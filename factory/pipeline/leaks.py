"""Looking for held-out frames in training data. What has passed is not read again."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from factory.engine.session import Session
from factory.evaluation.feeds import Feed, Piece, source_feed
from factory.evaluation.real import Prints
from factory.release.tables import read_kept, write_table
from factory.seeds import digest
from factory.sources import Reader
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
    marks = pc.binary_join_element_wise(items["source_id"], items["stamp"], "/")
    if len(due := items.filter(pc.invert(pc.is_in(marks, passed)))):
        _search(session, prints, source_feed(name, reader, due))
        write_table(record, pa.table({"item": marks}))


def _search(session: Session, prints: Prints, feed: Feed) -> None:
    session.map(
        f"Looking for {prints.role} frames", partial(_finder, prints, feed.name), feed.pieces, len(feed)
    )


def _finder(prints: Prints, name: str, device: str) -> Callable[[Piece], Tally]:
    return lambda piece: Tally(done=prints.refuse_copies(name, piece))
