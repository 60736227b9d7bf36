"""Scores over several seeds, side by side."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

TITLES = {
    "release": "release",
    "control": "gray source (control)",
    "real": "real frames alone",
    "real_plus_release": "real frames and release",
}
METRICS = {"miou": "mIoU", "ap50": "AP50", "pq": "PQ", "iou": "IoU"}


def spread(scores: Sequence[float]) -> float:
    """The sample standard deviation of the seeds' scores."""
    return stdev(scores) if scores[1:] else 0.0


def over_seeds(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The mean of each figure."""
    scores = [run["score"] for run in runs]
    summary: dict[str, Any] = {
        "score": _mean(scores),
        "spread": round(spread(scores), 2),
        "seeds": [round(s, 2) for s in scores],
    }
    for table in ("per_class", "per_size", "details"):
        names = dict.fromkeys(name for run in runs for name in run[table])
        summary[table] = {name: _mean([run[table].get(name) for run in runs]) for name in names}
    if roc := list(zip(*(run.get("roc", ()) for run in runs), strict=True)):
        summary["roc"] = [
            points[0] | {n: _mean([p[n] for p in points]) for n in ("Pd", "Fa")} for points in roc
        ]
    return summary


def side_by_side(metric: str, frames: int, arms: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """One held-out set's entry in `scores`: each data set's mean, with the rest under `trained_on`."""
    means = {name: arm["score"] for name, arm in arms.items()}
    return {
        "metric": metric,
        **means,
        "spread": arms["release"]["spread"],
        "frames": frames,
        "trained_on": arms,
    }


def score_table(role: str, entry: Mapping[str, Any]) -> list[list[str]]:
    """A header, and a row for each figure, with a column for each data set."""
    arms = entry["trained_on"].values()
    rows = [
        [f"{entry['frames']} {role} frames", *(TITLES.get(name, name) for name in entry["trained_on"])],
        [METRICS[entry["metric"]], *(f"{arm['score']:.1f} ± {arm['spread']:.1f}" for arm in arms)],
    ]
    for table, suffix in (("per_class", ""), ("per_size", " objects"), ("details", "")):
        for name, value in entry["trained_on"]["release"][table].items():
            if value is not None:
                figures = (arm[table].get(name) for arm in arms)
                rows.append(
                    [name + suffix, *("" if figure is None else f"{figure:.1f}" for figure in figures)]
                )
    return rows


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 2) if known else None
