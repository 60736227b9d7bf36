"""Video files, whose frames are the items."""

import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2

from factory.errors import Reject
from factory.sources.fetching import Fetcher, Item, gone
from factory.sources.layout import Index, Listed, Part
from factory.sources.listing import is_video, list_files
from factory.storage import Entry, LocalPath, Location

SEEK_BEYOND = 60  # frames; up to this many, decoding on is quicker than going back to a key frame
_ONE_AT_A_TIME = threading.Lock()


def index_video(part: Part, every: int) -> Index:
    files = list_files(part.images)
    videos = [files[path] for path in part.members or files if is_video(path)]
    return Index(
        fetcher=_Frames(part.images), rows=(row for v in videos for row in _rows(part.images, v, every))
    )


def _rows(folder: Location, video: Entry, every: int) -> Iterator[Listed]:
    count = _Player(folder / video.path).count_frames()
    if not count:
        yield Listed(video.path, video, problem=Reject("unreadable", "it is no video that FFmpeg can read"))
    for number in range(0, count, every):
        frame = Entry(video.path, 100_000, video.stamp)  # a frame of its own is far larger than its share
        yield Listed(f"{video.path}/{number:06d}", frame, place=video.stamp)


class _Player:
    def __init__(self, file: Location) -> None:
        if file.is_remote:
            self._copy = tempfile.TemporaryDirectory(prefix="factory-")
            remote, file = file, LocalPath(self._copy.name) / file.name
            remote.copy_to(file)
        file.open().close()  # OpenCV would take a missing or forbidden file for a damaged one
        self._capture, self._next = cv2.VideoCapture(str(file), cv2.CAP_FFMPEG), 0

    def count_frames(self) -> int:
        """By its packets, undecoded, since the count in a header may be a guess."""
        self._capture.set(cv2.CAP_PROP_FORMAT, -1)
        return sum(1 for _ in iter(self._capture.grab, False))

    def frame(self, number: int) -> bytes:
        if not 0 <= number - self._next <= SEEK_BEYOND:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, number)
            self._next = number
        for _ in range(number - self._next):
            self._capture.grab()
        self._next = number + 1
        is_read, pixels = self._capture.read()
        if not is_read:
            raise Reject("unreadable", "this frame cannot be decoded")
        is_gray = (pixels[..., 1:] == pixels[..., :1]).all()
        return cv2.imencode(".bmp", pixels[..., 0] if is_gray else pixels)[1].tobytes()


@lru_cache(4)
def _player(file: Location, stamp: str) -> _Player:
    return _Player(file)


@dataclass(frozen=True)
class _Frames(Fetcher):
    folder: Location

    def fetch(self, item: Item) -> tuple[bytes, bytes]:
        path, _, number = item["source_id"].rpartition("/")
        try:
            with _ONE_AT_A_TIME:
                return _player(self.folder / path, item["place"]).frame(int(number)), b""
        except FileNotFoundError:
            raise gone(self.folder / path) from None
