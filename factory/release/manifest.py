"""A release's manifest, and finding a release."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec

from factory.errors import InputError
from factory.labels.model import Category
from factory.settings.data import SourceSettings
from factory.settings.presets import KINDS
from factory.storage import Location

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
LATEST = "latest.json"


@dataclass(frozen=True)
class Shard:
    path: str
    split: str
    rows: int
    objects: int
    bytes: int
    sha256: str


@dataclass(frozen=True)
class Counts:
    """Source items: `read` = `written` + `rejected`, and `reused` is part of `written`."""

    read: int
    written: int
    rejected: int
    reused: int
    rows: int


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    created: str
    previous: str | None
    content: str  # equal in two releases only if they hold the same
    recipe: dict[str, Any]
    translator: dict[str, Any]
    labels: tuple[str, ...]
    categories: tuple[Category, ...]
    retired_categories: tuple[Category, ...]  # of earlier releases; their ids stay reserved
    ignore_id: int
    credits: dict[str, Any]
    counts: Counts
    model_labelled: int  # rows that are real frames, with a model's labels
    rejects: dict[str, int]
    repairs: dict[str, int]
    scores: dict[str, Any] = field(default_factory=dict)
    best: str | None = None  # an earlier release, if one scored higher on the validation frames
    finished: str | None = None  # when its last file was written
    promoted_from: str | None = None
    models: tuple[str, ...] = ()  # in the work folder
    lost: dict[str, dict[str, int]] = field(default_factory=dict)  # what each export cannot hold
    stages: dict[str, dict[str, float]] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)  # what its kind of source adds, described
    shards: tuple[Shard, ...]

    @property
    def kind(self) -> type[SourceSettings]:
        return KINDS.get(self.recipe["source"].get("kind"), SourceSettings)

    def summary(self) -> str:
        counts, real = self.counts, self.model_labelled
        return self.kind.summary.format(
            rows=counts.rows - real, items=counts.written - real, preset=self.translator["preset"]
        )

    @property
    def formats(self) -> list[str]:
        return list(self.recipe["output"]["formats"])

    @property
    def has_report(self) -> bool:
        return bool(self.recipe["output"].get("report", True))

    def in_formats(self, formats: Sequence[str]) -> Manifest:
        output = self.recipe["output"] | {"formats": list(formats)}
        return dataclasses.replace(self, recipe=self.recipe | {"output": output})

    def known_categories(self) -> tuple[Category, ...]:
        return self.categories + self.retired_categories

    def splits(self) -> list[str]:
        return sorted({shard.split for shard in self.shards})

    def rows_by_split(self) -> dict[str, int]:
        return {split: sum(s.rows for s in self.shards if s.split == split) for split in self.splits()}

    def encode(self) -> bytes:
        return json.dumps(dataclasses.asdict(self), indent=1).encode()


@dataclass(frozen=True)
class Release:
    folder: Location
    manifest: Manifest

    @property
    def name(self) -> str:
        """As `latest.json` and `previous` give it."""
        return f"releases/{self.folder.name}"

    @property
    def output(self) -> Location:
        """The folder of releases that it lies in, if it has been published."""
        return self.folder.parent.parent

    @property
    def number(self) -> int:
        return int(self.folder.name)

    @property
    def finished(self) -> datetime:
        return datetime.fromisoformat(self.manifest.finished or self.manifest.created)

    def shard_files(self) -> dict[str, Location]:
        return {shard.path: self.folder / shard.path for shard in self.manifest.shards}

    def require_whole(self) -> None:
        if not self.is_whole():
            raise InputError(f"{self.folder} has lost shards; `factory verify` names them")

    def is_whole(self) -> bool:
        """Whether every shard is there at its full size."""
        sizes = {f"data/{entry.path}": entry.size for entry in (self.folder / "data").walk()}
        return all(sizes.get(shard.path) == shard.bytes for shard in self.manifest.shards)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def is_release(path: Location) -> bool:
    return (path / LATEST).is_file() or ((path / MANIFEST).is_file() and (path / "data").is_dir())


def latest_release(output: Location) -> Release | None:
    if not (file := output / LATEST).is_file():
        return None
    try:
        name = json.loads(file.read())["release"]
    except ValueError, KeyError, TypeError:
        raise InputError(f'{file} is damaged; it should read like {{"release": "releases/000001"}}') from None
    return _read(output / name)


def named_release(output: Location, name: str | None) -> Release | None:
    """None if it has been pruned."""
    return _read(output / name) if name and (output / f"{name}/{MANIFEST}").is_file() else None


def contenders(latest: Release | None) -> list[Release]:
    """The releases that a new one has to match: the latest, and the best if that is another."""
    if latest is None:
        return []
    best = named_release(latest.output, latest.manifest.best)
    return [latest, best] if best else [latest]


def open_release(path: Location) -> Release:
    """A release folder, or the latest release of an output folder."""
    return latest_release(path) or _read(path)


def _read(folder: Location) -> Release:
    if not (file := folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a release: it has no {MANIFEST} or {LATEST}")
    try:
        content = msgspec.convert(json.loads(file.read()), dict[str, Any])
        if content.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise InputError(
                f"{file} has format {content['format_version']}; upgrade this program to read it"
            )
        return Release(folder, msgspec.convert(content, Manifest, strict=False))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is damaged ({error}); restore it from a copy") from None
