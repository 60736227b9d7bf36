"""What COCO's instance and panoptic files share: their outline, and how their images are found."""

import codecs
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from factory.errors import InputError, Reject
from factory.sources.classes import SourceClass
from factory.sources.layout import Listed
from factory.sources.listing import caseless, list_files
from factory.storage import Entry, Location

Id = int | float | str
Flag = bool | float | None
MAX_NESTING = 100
SAMPLED_IMAGES = 50
_ABSENT = msgspec.Raw(b"null")


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(msgspec.Struct):
    id: Id
    name: str | int
    isthing: Flag = None


class _Outline(msgspec.Struct):
    """Annotations stay unparsed views of the file, so that millions of them fit in memory."""

    images: list[_Image] | None = None
    annotations: list[msgspec.Raw] | None = None
    categories: list[_Category] | None = None
    info: Any = None
    licenses: Any = None


class _Header(msgspec.Struct, gc=False):
    """The little that an index needs of each annotation."""

    image_id: Id
    segmentation: msgspec.Raw = _ABSENT
    segments_info: msgspec.Raw = _ABSENT


class Grouped(NamedTuple):
    """A file's annotations by image id, and how many of them have a mask."""

    by_image: Mapping[str, Sequence[msgspec.Raw]]
    shaped: int
    total: int


class NotCoco(InputError):
    """Valid JSON that is something else."""


class CocoFile:
    def __init__(self, file: Location) -> None:
        self.file = file
        data = file.read().removeprefix(codecs.BOM_UTF8)
        too_deep = InputError(f"{file} nests values over {MAX_NESTING} levels deep; flatten them")
        try:
            outline = msgspec.json.decode(data, type=_Outline, strict=False)
        except msgspec.ValidationError as error:
            kind = InputError if " - at `$." in str(error) else NotCoco
            raise kind(f"{file} is not in COCO's format: {error}") from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{file} is not JSON in UTF-8 ({error}); export it again") from None
        except RecursionError:
            raise too_deep from None
        if _nesting([outline.info, outline.licenses]) > MAX_NESTING:
            raise too_deep
        if outline.images is None or outline.annotations is None or outline.categories is None:
            raise NotCoco(f"{file} is not in COCO's format: it needs images, annotations and categories")
        self._images, self._annotations = outline.images, outline.annotations
        self._categories = outline.categories
        self._sample = self._images[:: max(1, len(self._images) // SAMPLED_IMAGES)]
        self.credits = {key: value for key in ("info", "licenses") if (value := getattr(outline, key))}

    @property
    def is_annotated(self) -> bool:
        return bool(self._annotations)

    @cached_property
    def is_panoptic(self) -> bool:
        with suppress(IndexError, msgspec.ValidationError):
            return msgspec.json.decode(self._annotations[0], type=_Header).segments_info != _ABSENT
        return False

    def grouped(self) -> Grouped:
        by_image, shaped = defaultdict[Id, list[msgspec.Raw]](list), 0
        decode, has_digit = msgspec.json.Decoder(_Header, strict=False).decode, re.compile(rb"\d").search
        try:
            for raw in self._annotations:
                header = decode(raw)
                by_image[header.image_id].append(raw)
                shaped += has_digit(header.segmentation) is not None
        except msgspec.ValidationError as error:
            number = sum(map(len, by_image.values()))
            raise InputError(f"{self.file}: annotations[{number}] belongs to no image: {error}") from None
        by_key = defaultdict[str, list[msgspec.Raw]](list)
        for id, annotations in by_image.items():
            by_key[id_key(id)] += annotations
        return Grouped(by_key, shaped, len(self._annotations))

    def classes(self) -> list[SourceClass]:
        classes: dict[str, SourceClass] = {}
        for category in self._categories:
            key, name = id_key(category.id), str(category.name).strip()
            if self.is_panoptic and category.isthing is None:
                raise InputError(f"{self.file}: category {name!r} needs `isthing`, 0 or 1")
            isthing = bool(category.isthing) or not self.is_panoptic
            found = SourceClass(int(key) if _is_integer(key) else key, name, isthing)
            if classes.setdefault(key, found).name != name:
                both = f"{classes[key].name!r} and {name!r}"
                raise InputError(f"{self.file}: category id {key} is both {both}; give each its own id")
        return sorted(classes.values(), key=lambda found: (isinstance(found.id, str), found.id))

    def image_ids(self) -> dict[str, Id]:
        """By each image's path inside its folder."""
        return {name: image.id for image in self._images if (name := inside_path(image.file_name))}

    def some_image_names(self) -> list[str]:
        return [name for image in self._sample if (name := inside_path(image.file_name))]

    def some_sizes(self) -> dict[str, tuple[int, int]]:
        """By image id; 0 where none is stated."""
        return {id_key(image.id): (image.width or 0, image.height or 0) for image in self._sample}

    def rows(self, folder: Location, grouped: Mapping[str, Sequence[msgspec.Raw]]) -> Iterator[Listed]:
        """A row for each listed image, and for each image id that only `grouped` annotations have."""
        files = FileFinder(folder)
        id_counts = Counter(id_key(image.id) for image in self._images)
        by_name: dict[str, _Image] = {}
        repeated = set()
        for image in self._images:
            name = entry.path if (entry := files.find(image.file_name)) else image.file_name
            if by_name.setdefault(name, image) is not image:
                repeated.add(name)
        for name, image in by_name.items():
            entry, key = files.find(name), id_key(image.id)
            problem = None
            if entry is None:
                problem = files.why_missing(name, "missing_image")
            elif name in repeated or id_counts[key] > 1:
                problem = Reject("duplicate_image", f"{self.file} lists its name or id twice; list it once")
            annotations = grouped.get(key, ())
            yield Listed(name, entry, None, annotations, image.width or 0, image.height or 0, problem)
        for key in grouped.keys() - id_counts.keys():
            problem = Reject("missing_image", f"{self.file} annotates this id, but `images` lacks it")
            yield Listed(f"image_id={key}", problem=problem)


class FileFinder:
    """Finds the files that a JSON names. Only listed files are ever read, so no name leads outside."""

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._files = list_files(folder)

    def find(self, name: str) -> Entry | None:
        if name in self._files:
            return self._files[name]
        path = inside_path(name) or ""
        return self._files.get(path) or self._by_caseless.get(caseless(path))

    def why_missing(self, name: str, reason: str) -> Reject:
        if inside_path(name) is None:
            return Reject("unsafe_path", f"{name} leads outside {self._folder}; make it relative to that")
        return Reject(reason, f"no {name} in {self._folder}")

    @cached_property
    def _by_caseless(self) -> dict[str, Entry | None]:
        entries: dict[str, Entry | None] = {}
        for path, entry in self._files.items():
            key = caseless(path)
            entries[key] = None if key in entries else entry
        return entries


def inside_path(name: str) -> str | None:
    """A file name as a plain relative path; None if it leads outside its folder."""
    path = posixpath.normpath(name.replace("\\", "/"))
    return None if path.partition("/")[0] in ("", "..") or path[1:3] == ":/" else path


def id_key(id: Id) -> str:
    """7, 7.0 and "7" are one id."""
    return str(int(id) if isinstance(id, float) and id.is_integer() else id)


def parse_annotations[T](annotations: bytes, schema: type[T]) -> T:
    try:
        return msgspec.json.decode(annotations, type=schema, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Reject("bad_annotation", f"among its annotations: {error}") from None


def checked_class(id: Id, class_ids: Container[str]) -> str:
    if (key := str(id)) not in class_ids and (key := id_key(id)) not in class_ids:
        raise Reject("unknown_category", f"an object has the class id {key}, which the classes lack")
    return key


def _nesting(values: list[Any]) -> int:
    depth = 0
    while values := [v for value in values if isinstance(value, list | dict) for v in _inner(value)]:
        depth += 1
    return depth


def _inner(value: list[Any] | dict[str, Any]) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value


def _is_integer(key: str) -> bool:
    return key.removeprefix("-").isdecimal() and str(int(key)) == key
