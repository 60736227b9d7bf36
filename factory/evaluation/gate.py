"""Whether a release is good enough to replace those before it."""

from collections.abc import Mapping
from typing import Any

from factory.release.scores import METRICS


def refusal(metric: str, release: Mapping[str, Any], rivals: Mapping[str, Mapping[str, Any]]) -> str | None:
    """Why not, if it trails a rival on the validation frames by more than either's spread."""
    for name, rival in rivals.items():
        spread = max(release["spread"], rival["spread"])
        if rival["score"] - release["score"] > spread:
            return (
                f"its {METRICS[metric]} on the validation frames is {release['score']:.1f}, below the "
                f"{rival['score']:.1f} of {name} by more than the seeds' spread of {spread:.1f}"
            )
    return None
