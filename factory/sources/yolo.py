"""YOLO labels: a text file for each image, with a line for each object."""

import math
import os
import re
import zlib
from collections.abc import Container, Iterator
from dataclasses import dataclass

from factory.errors import Reject
from factory.sources.class_list import CLASS_LISTS
from factory.sources.classes import SourceClass
from factory.sources.coco_instances import Annotation, InstanceParser, instance_kinds
from factory.sources.fetching import Files
from factory.sources.layout import Index, Listed, Parsed, Part, RawLabels
from factory.sources.listing import is_image, is_split, list_files
from factory.sources.pairing import pair_up
from factory.storage import Entry, Location
from factory.text import ENCODING

NO_LABELS = "no_labels"
SAMPLED_FILES = 64
FARTHEST = 2.0  # a coordinate beyond this is in pixels, not a box that overshoots
_NOT_LABELS = re.compile(r"(readme.*|licen[cs]e|source)\.txt")


def index_yolo(part: Part) -> Index:
    folder = part.labels or part.images
    files = list_files(part.images)
    images = [entry for path, entry in files.items() if is_image(path)]
    beside = files if folder == part.images else list_files(folder)
    labels = [entry for path, entry in beside.items() if path.lower().endswith(".txt")]
    paired = pair_up(images, labels, folder, ".txt", required=False)
    rows = [row for row in paired if row.image or is_label_file(row.source_id)]
    if part.members is not None:
        rows = [row for row in rows if row.source_id in part.members]
        problem = Reject("missing_image", f"it is listed, but not in {part.images}")
        rows += [Listed(name, problem=problem) for name in part.members - files.keys()]
    dense = not part.boxes_only and _has_outlines(folder, [row.mask for row in rows if row.mask])
    return Index(
        fetcher=Files(part.images, folder),
        rows=rows,
        lacks_labels=not any(row.image and row.mask for row in rows),
        parser=YoloParser(dense, part.boxes_only),
        classes=[SourceClass(id, name, True) for id, name in part.names.items()],
        kinds=instance_kinds(dense),
        credits=part.credits,
    )


def is_label_file(path: str) -> bool:
    """Judging by its name alone."""
    name = path.rpartition("/")[2].lower()
    return (
        name.endswith(".txt")
        and name not in CLASS_LISTS
        and not (_NOT_LABELS.fullmatch(name) or is_split(name[:-4]))
    )


def _has_outlines(folder: Location, files: list[Entry]) -> bool:
    """Whether most objects do. Polygons that all have four corners are turned boxes, not shapes."""
    # By a hash, so that new files seldom change the choice.
    chosen = sorted(
        (file for file in files if file.size), key=lambda file: zlib.crc32(os.fsencode(file.path))
    )
    texts = folder.each(lambda file: (folder / file.path).read(), chosen[:SAMPLED_FILES])
    lengths = [len(words) for text in texts for _, words in _lines(text.decode(ENCODING, "replace"))]
    return 2 * sum(length >= 7 for length in lengths) >= len(lengths) and bool(set(lengths) - {5, 6, 9, 10})


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.splitlines(), 1):
        if words := line.partition("#")[0].split():
            yield number, words


@dataclass(frozen=True)
class YoloParser(InstanceParser):
    has_keypoints: bool
    states_size = False

    def canonical(self, annotations: bytes) -> bytes:
        return b""

    def parse(self, raw: RawLabels, class_ids: Container[str]) -> Parsed:
        raw.notes[NO_LABELS] += not raw.mask
        try:
            text = raw.mask.decode(ENCODING)
        except UnicodeDecodeError:
            raise Reject("bad_annotation", "its labels are not UTF-8 text; save them as UTF-8") from None
        return self.parse_objects([self._object(*line, raw) for line in _lines(text)], raw, class_ids)

    def _object(self, line: int, words: list[str], raw: RawLabels) -> Annotation:
        def fault(cause: str) -> Reject:
            return Reject("bad_annotation", f"line {line} of its labels {cause}")

        try:
            category, *numbers = map(float, words)
        except ValueError:
            raise fault("is not numbers with spaces between them; write `class x y width height`") from None
        # An odd number at the end is a confidence or a track id.
        numbers = numbers[: 4 if self.has_keypoints else len(numbers) // 2 * 2]
        if len(numbers) < 4 or not all(map(math.isfinite, numbers)):
            raise fault("is neither `class x y width height` nor a polygon")
        if max(map(abs, numbers)) > FARTHEST:
            raise fault("has coordinates far outside 0 to 1; divide them by the image's size")
        scaled = [number * raw.sizes[0][place % 2] for place, number in enumerate(numbers)]
        if len(scaled) == 4:
            x, y, width, height = scaled
            return Annotation(category, [round(v, 3) for v in (x - width / 2, y - height / 2, width, height)])
        left, top, right, bottom = (pick(scaled[axis::2]) for pick in (min, max) for axis in (0, 1))
        box = [round(value, 3) for value in (left, top, right - left, bottom - top)]
        return Annotation(category, box, segmentation=[scaled] if self.dense else None)
