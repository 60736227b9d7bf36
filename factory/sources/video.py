"""Video files, whose frames are the items."""

import tempfile
import threading
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import cv2

from factory.errors import Reject
from factory.sources.fetching import Fetcher, Item, gone
from factory.sources.layout import Index, Listed, Part
from factory.sources.listing import is_video
from factory.storage import Entry, LocalPath, Location

SEEK_BEYOND = 60  # frames; up to this many, decoding on is quicker than going back to a key frame
GRAY_16 = int.from_bytes(b"Y1\0\x10", "little")
_DAMAGED = "unreadable", "this frame cannot be decoded"
_ONE_AT_A_TIME = threading.Lock()


def index_video(part: Part, every: int) -> Index:
    files = part.files()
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
        self._file = file
        self._times: list[float] = []  # of the frames that it has come to in order
        self._rewind()

    def count_frames(self) -> int:
        """By its packets, undecoded, since the count in a header may be a guess."""
        self._capture.set(cv2.CAP_PROP_FORMAT, -1)
        return sum(1 for _ in iter(self._capture.grab, False))

    def frame(self, number: int) -> bytes:
        known = min(number, len(self._times) - 1)
        if number < self._grabbed or known - self._grabbed > SEEK_BEYOND:
            self._seek(known)
        while self._grabbed < number:
            if not self._capture.grab():
                raise Reject(*_DAMAGED)
            self._grabbed += 1
            if self._grabbed == len(self._times):
                self._times.append(self._capture.get(cv2.CAP_PROP_POS_MSEC))
        is_decoded, pixels = self._capture.retrieve()
        if not is_decoded:
            raise Reject(*_DAMAGED)
        if pixels.ndim == 3 and (pixels[..., 1:] == pixels[..., :1]).all():
            pixels = pixels[..., 0]
        return cv2.imencode(".tiff", pixels, [cv2.IMWRITE_TIFF_COMPRESSION, 1])[1].tobytes()

    def _seek(self, number: int) -> None:
        """To this frame or one before it. OpenCV misses where the rate varies; the time tells which."""
        is_timed = all(earlier < later for earlier, later in pairwise(self._times))
        for back in (0, 1000, 10_000, 100_000) if is_timed else ():
            self._capture.set(cv2.CAP_PROP_POS_MSEC, max(self._times[number] - back, 0))
            if (
                self._capture.grab()
                and (time := self._capture.get(cv2.CAP_PROP_POS_MSEC)) <= self._times[number]
            ):
                self._grabbed = bisect_left(self._times, time)
                if self._times[self._grabbed] == time:
                    return
        self._rewind()

    def _rewind(self) -> None:
        self._capture, self._grabbed = cv2.VideoCapture(str(self._file), cv2.CAP_FFMPEG), -1
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # not every version's default
        if self._capture.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT) == GRAY_16:  # else only its high byte is kept
            self._capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)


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
