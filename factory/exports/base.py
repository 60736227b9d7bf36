"""What all exports share: each shard's part is written by itself, and can be made again to check it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from factory.errors import InputError
from factory.release.manifest import Release, Shard
from factory.release.shards import Row, read_rows
from factory.storage import Location

File = tuple[str, bytes]
_REMEDIES = {
    "boxes": "with masks alone, source.instances=blobs makes an object of each region",
    "instances": "`yolo` takes bare boxes; with masks alone, source.instances=blobs makes objects",
    "tiles": "it is for the GeoTIFFs of `sar_to_optical`",
    "semantic": "bare boxes fit `yolo` and `coco`",
}


@dataclass(frozen=True)
class Part:
    """One shard's share. Its images and objects are numbered on from the shard before it."""

    shard: Shard
    first_image: int
    first_annotation: int


def parts_of(release: Release) -> list[Part]:
    # From 1: pycocotools takes an annotation id of 0 for "unmatched".
    parts, image, annotation = [], 1, 1
    for shard in release.manifest.shards:
        parts.append(Part(shard, image, annotation))
        image, annotation = image + shard.rows, annotation + shard.objects
    return parts


class Export(ABC):
    """Its paths are relative to `folder`, by default the one of its name in the release."""

    name: str
    needs: str | None = None  # a kind of label

    def __init__(self, release: Release, folder: Location | None = None) -> None:
        self.release, self.manifest = release, release.manifest
        self.folder = folder or release.folder / self.name

    @classmethod
    def check(cls, kinds: Collection[str]) -> None:
        if cls.needs and cls.needs not in kinds:
            raise InputError(
                f"`{cls.name}` needs {cls.needs}, which the source lacks; {_REMEDIES[cls.needs]}"
            )

    @abstractmethod
    def row_files(self, part: Part, lost: Counter[str]) -> Iterator[File]:
        """`lost` counts what the format cannot hold."""

    def common_files(self) -> list[File]:
        return []

    def main_paths(self) -> list[str]:
        """Those without which nothing of it could be read."""
        return [path for path, _ in self.common_files()]

    def write(self, part: Part) -> Counter[str]:
        lost: Counter[str] = Counter()
        self.folder.for_each(self._write, self.row_files(part, lost))
        return +lost

    def finish(self) -> None:
        self.folder.for_each(self._write, self.common_files())

    def problems(self, part: Part | None) -> Iterator[str]:
        """How the files of a part, or without one the common files, differ from what the shards say."""
        files = self.row_files(part, Counter()) if part else self.common_files()
        return filter(None, self.folder.each(self._difference, files))

    def rows(self, part: Part, *columns: str) -> Iterator[Row]:
        return read_rows(self.release.folder / part.shard.path, list(columns))

    def _write(self, file: File) -> None:
        (self.folder / file[0]).write_in_place(file[1])

    def _difference(self, file: File) -> str | None:
        with suppress(FileNotFoundError):
            if (self.folder / file[0]).read() == file[1]:
                return None
        return f"{self.name}/{file[0]}: missing, or differs from the shards"
