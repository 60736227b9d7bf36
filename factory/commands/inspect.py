"""`factory inspect`: what a source or release holds, and what is wrong with it."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from factory.commands.result import Result, columns, scores_text
from factory.console import Console
from factory.errors import Reject
from factory.inputs import Source, open_source
from factory.labels.idmaps import present_ids
from factory.recipe import load_recipe
from factory.release.manifest import Release, is_release, open_release
from factory.release.tables import read_kept, value_counts
from factory.sources.fetching import Item
from factory.sources.reader import Ready
from factory.storage import locate
from factory.threads import usable_cores

EXAMPLES = 3


def inspect(path: str, overrides: Sequence[str], console: Console) -> Result:
    if is_release(location := locate(path)):
        return _release(open_release(location))
    keys = [f"source.path={path}", *overrides]
    recipe = load_recipe(None, keys)
    result = _source(open_source(recipe.source, recipe.classes), console)
    output = f"{location}_thermal" if location.holds(locate("out")) else "out"
    keys += ["target.path=OPTICAL_IMAGES"] * recipe.source.colour_target
    command = shlex.join(["factory", "run", recipe.source.recipe, *keys, f"output.path={output}"])
    return Result(result.data | {"next": command}, f"{result.text}\nNext: {command}")


class _Problems:
    """How many items have each kind of problem, with a few examples."""

    def __init__(self) -> None:
        self.kinds: dict[str, dict[str, Any]] = defaultdict(lambda: {"count": 0, "examples": []})

    def add(self, kind: str, example: str) -> None:
        entry = self.kinds[kind]
        entry["count"] += 1
        entry["examples"] = [*entry["examples"], example][:EXAMPLES]

    def lines(self, title: str) -> list[str]:
        return [
            "\n  ".join([f"{title}: {entry['count']} {kind}", *entry["examples"]])
            for kind, entry in self.kinds.items()
        ]


def _source(source: Source, console: Console) -> Result:
    images, objects = Counter[tuple[int, str]](), Counter[tuple[int, str]]()
    rejects, repairs = _Problems(), _Problems()
    with (
        console.progress("Reading", len(source.items), "images") as show,
        ThreadPoolExecutor(usable_cores()) as pool,
    ):
        show(done := 0)
        for item, found in pool.map(_look, source.reader.ready(source.items), buffersize=2 * usable_cores()):
            show(done := done + 1)
            if isinstance(found, Reject):
                rejects.add(found.reason, found.detail)
                continue
            images.update((id, item["split"]) for id in found[0])
            objects.update((id, item["split"]) for id in found[1])
            for note in found[2]:
                repairs.add(note, item["source_id"])

    splits = value_counts(source.items["split"])
    rejected = sum(entry["count"] for entry in rejects.kinds.values())
    categories: list[dict[str, Any]] = [
        asdict(category)
        | {"images": sum(images[category.id, split] for split in splits)}
        | {
            "splits": {
                s: {"images": images[category.id, s], "objects": objects[category.id, s]} for s in splits
            }
        }
        for category in source.categories
    ]
    kinds = ("images", "objects") if "boxes" in source.kinds else ("images",)
    table: list[list[Any]] = [["id", "class", *(f"{split} {kind}" for split in splits for kind in kinds)]]
    table += [
        [c["id"], c["name"], *(c["splits"][s][kind] for s in splits for kind in kinds)] for c in categories
    ]
    data = {
        "kind": "source",
        "format": source.format,
        "labels": sorted(source.kinds),
        "counts": {"read": done, "usable": done - rejected, "rejected": rejected},
        "splits": splits,
        "categories": categories,
        "rejects": dict(rejects.kinds),
        "repairs": dict(repairs.kinds),
    }
    lines = [
        f"A source in the {source.format} layout: {done} items, {done - rejected} usable",
        *_summary(data),
        *([columns(table)] if categories else []),
        *rejects.lines("Rejected"),
        *repairs.lines("Repaired"),
    ]
    return Result(data, "\n".join(lines))


def _look(ready: Ready) -> tuple[Item, tuple[set[int], list[int], list[str]] | Reject]:
    """The categories that an item shows, those of its objects, and the repairs that it needed."""
    item, read = ready
    try:
        sample = read()
    except Reject as reject:
        return item, Reject(reject.reason, reject.detail)  # without the traceback, which holds the image
    shown = set(objects := [instance.category_id for instance in sample.labels.objects])
    if sample.labels.semantic is not None:
        shown.update(present_ids(sample.labels.semantic))
    return item, (shown, objects, list(sample.notes))


def _release(release: Release) -> Result:
    manifest, rejects = release.manifest, _Problems()
    listed = read_kept(release.folder / "rejects.parquet")
    for reject in listed.to_pylist() if listed else ():
        rejects.add(reject["reason"], reject["detail"])
    counts = manifest.counts
    data = {
        "kind": "release",
        "release": release.folder,
        **{name: value for name, value in asdict(manifest).items() if name not in ("shards", "content")},
        "splits": manifest.rows_by_split(),
        "rejects": dict(rejects.kinds),
    }
    lines = [
        f"Release {release.folder}, made {manifest.created} by `{manifest.translator['preset']}`",
        f"{counts.rows} rows in {len(manifest.shards)} shards, from {counts.written} of {counts.read} items",
        *_summary(data),
        columns([("id", "class"), *((category.id, category.name) for category in manifest.categories)]),
        *rejects.lines("Rejected"),
        *([scores_text(manifest.scores)] if manifest.scores else []),
    ]
    if not (whole := listed is not None and release.is_whole()):
        lines.append("Some files are missing or cut short; `factory verify` names them.")
    command = shlex.join(["factory", "verify", str(release.folder)])
    if (report := release.folder / "report.html").is_file():
        lines.append(f"Pictures, and counts by class and size: {report}")
    return Result(data | {"whole": whole, "next": command}, "\n".join([*lines, f"Next: {command}"]))


def _summary(data: dict[str, Any]) -> list[str]:
    return [
        f"Splits: {', '.join(f'{split} {count}' for split, count in data['splits'].items())}",
        f"Labels: {', '.join(data['labels']) or 'none'}",
    ]
