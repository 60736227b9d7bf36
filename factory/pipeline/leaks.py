"""Looking for held-out frames in training data."""

from collections.abc import Callable, Iterable
from functools import partial

from factory.engine.session import Session
from factory.evaluation.feeds import Feed, Piece
from factory.evaluation.real import Prints
from factory.seeds import digest
from factory.storage import Location


def refuse_copies(session: Session, prints: Prints, feeds: Iterable[Feed], work: Location) -> None:
    """Raise if a feed has one of the frames. A pair that has passed is not read again."""
    markers = {feed: work / f"checked/{digest(prints.key, feed.key)}" for feed in feeds}
    due = [feed for feed, marker in markers.items() if not marker.is_file()]
    pieces = [(feed.name, piece) for feed in due for piece in feed.pieces]
    session.map(f"Looking for {prints.role} frames", partial(_finder, prints), pieces, sum(map(len, due)))
    for feed in due:
        markers[feed].write(b"")


def _finder(prints: Prints, device: str) -> Callable[[tuple[str, Piece]], int]:
    return lambda unit: prints.refuse_copies(*unit)
