"""Putting a page together. It holds its own pictures, and fetches nothing."""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from factory.labels.colours import colour_of
from factory.labels.model import Category
from factory.metrics.embedding import embed
from factory.metrics.metric import SIZES
from factory.release.manifest import Manifest, Release
from factory.release.scores import score_table
from factory.release.tables import read_table
from factory.report.charts import Chart, chart
from factory.report.looks import FREQUENCIES
from factory.report.pictures import Example
from factory.report.survey import survey

_PAGES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGES.filters["base64"] = lambda data: base64.b64encode(data).decode()
_PAGES.filters["colour"] = lambda category_id: f"#{bytes(colour_of(category_id)).hex()}"


@dataclass(frozen=True)
class Background:
    """What a run knows beyond its release. `real_frames` go only into the private page."""

    examples: Sequence[Example] = ()
    losses: Sequence[Mapping[str, float]] = ()
    items_changed: Mapping[str, int] = field(default_factory=dict)
    real_looks: list[list[float]] = field(default_factory=list)
    real_frames: Sequence[bytes] = ()


def preview_page(
    examples: Sequence[Example], categories: Iterable[Category], remarks: Sequence[str]
) -> bytes:
    names = {category.id: category.name for category in categories}
    return (
        _PAGES.get_template("preview.html").render(examples=examples, names=names, remarks=remarks).encode()
    )


def realism_page(table: Sequence[Sequence[str]], method: str, charts: Sequence[Chart]) -> bytes:
    return _PAGES.get_template("realism.html").render(rows=table, method=method, drawn=charts).encode()


def report_pages(release: Release, previous: Manifest | None, background: Background) -> tuple[bytes, bytes]:
    """The page that may be shared, and the private one."""
    manifest, found = release.manifest, survey(release)
    rejects = read_table(release.folder / "rejects.parquet", ["reason", "source_id"])
    firsts = rejects.group_by("reason", use_threads=False).aggregate([("source_id", "first")]).to_pylist()
    values = {
        "name": release.folder.name,
        "manifest": manifest,
        "names": {category.id: category.name for category in manifest.categories},
        "survey": found,
        "sizes": SIZES,
        "examples": background.examples,
        "scores": [score_table(role, entry) for role, entry in manifest.scores.items()],
        "roc": list(_roc_charts(manifest.scores)),
        "rejected": {row["reason"]: row["source_id_first"] for row in firsts},
        "losses": _loss_charts(background.losses),
        "looks": look_charts({"this release": found.looks, "real frames": background.real_looks}),
        "items_changed": background.items_changed,
        "changes": _changes(previous, manifest) if previous else None,
    }
    page = _PAGES.get_template("report.html")
    return page.render(values, real_frames=()).encode(), page.render(
        values, real_frames=background.real_frames
    ).encode()


def _roc_charts(scores: Mapping[str, Any]) -> Iterator[Chart]:
    for role, entry in scores.items():
        curves = {
            arm: [(np.log10(1 + point["Fa"]), point["Pd"]) for point in summary["roc"]]
            for arm, summary in entry["trained_on"].items()
            if summary.get("roc")
        }
        if curves:
            yield chart(f"Pd on the {role} frames, by threshold", "log10(1 + Fa in millionths)", curves)


def _loss_charts(points: Sequence[Mapping[str, float]]) -> list[Chart]:
    names = dict.fromkeys(name for point in points for name in point if name != "step")
    return [
        chart(name, "step", {name: [(p["step"], p[name]) for p in points if name in p]}) for name in names
    ]


def look_charts(groups: dict[str, list[list[float]]]) -> list[Chart]:
    if not (groups := {name: looks for name, looks in groups.items() if looks}):
        return []
    spectra = {
        name: np.c_[FREQUENCIES, np.mean(looks, 0)[: len(FREQUENCIES)]] for name, looks in groups.items()
    }
    charts = [chart("Radial power spectrum, log10", "cycles per pixel", spectra)]
    if len(groups) > 1 and sum(map(len, groups.values())) > 4:
        # Standardised, or the spectrum's many bands would drown out the gray levels.
        together = np.concatenate(list(groups.values()))
        mean, spread = together.mean(0), together.std(0) + 1e-6
        scaled = {name: (np.array(looks) - mean) / spread for name, looks in groups.items()}
        charts.append(chart("t-SNE of each frame's spectrum and gray levels", None, embed(scaled, 400)))
    return charts


def _changes(before: Manifest, after: Manifest) -> list[tuple[str, Any, Any]]:
    def facts(manifest: Manifest) -> dict[str, Any]:
        return {
            "rows": manifest.counts.rows,
            "rejected": manifest.counts.rejected,
            "classes": ", ".join(category.name for category in manifest.categories),
            "translator": f"{manifest.translator['preset']} {manifest.translator['hash'][:12]}",
            **{f"{role} score": entry["release"] for role, entry in manifest.scores.items()},
            **{
                f"{section}.{key}": list(value) if isinstance(value, tuple) else value
                for section, keys in manifest.recipe.items()
                for key, value in (keys.items() if isinstance(keys, dict) else [("", keys)])
            },
        }

    old, new = facts(before), facts(after)
    return [
        (name.rstrip("."), old[name], value) for name, value in new.items() if old.get(name, value) != value
    ]
