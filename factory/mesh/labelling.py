"""The labels of a rendered view."""

from collections.abc import Container, Mapping
from dataclasses import replace

import numpy as np

from factory.labels.derive import from_segments
from factory.labels.idmaps import extents, replace_ids
from factory.labels.model import Labels, Segment
from factory.mesh.render import View
from factory.mesh.surfaces import CLASSES, THINGS

TRACK = "track_id"
LEAST_SHOWN = 0.35  # of a prop's outline; one that shows less can hardly be recognised
_IS_THING = np.isin(CLASSES, THINGS)


def label_view(view: View, ids: Mapping[str, int], things: Container[int]) -> Labels:
    """`ids` gives the category for each class's number.

    Things that the file does not tell apart, and props that are all but hidden, are crowds.
    """
    keys = (view.maps.owner * _IS_THING.take(view.category)).astype(np.int64) * len(CLASSES) + view.category
    numbers, owners = {0: 0}, []
    segments: list[Segment] = []
    for key, (box, area) in extents(keys).items():
        owner, category = divmod(key, len(CLASSES))
        is_crowd = bool(_IS_THING[category]) and not owner
        if owner in view.props:
            left, top, width, height = map(int, box)
            window = slice(top, top + height), slice(left, left + width)
            shown = area * view.maps.footprint[window][keys[window] == key].mean() ** 2
            is_crowd = bool(shown < LEAST_SHOWN * _outline(view, owner))
        numbers[key] = len(segments) + 1
        segments.append(Segment(numbers[key], ids[str(category)], is_crowd))
        owners.append(owner)
    segments.append(Segment(len(numbers), ids["0"]))
    numbers[0] = len(numbers)
    labels = from_segments(replace_ids(keys, numbers, np.int32), segments, things)
    tracks = (
        owner for owner, segment in zip(owners, segments, strict=False) if segment.category_id in things
    )
    objects = zip(labels.objects, tracks, strict=True)
    return replace(
        labels, objects=tuple(replace(found, facts={TRACK: track or None}) for found, track in objects)
    )


def _outline(view: View, owner: int) -> float:
    """Roughly the square metres that a prop fills: its plan, or less when it is seen from low down."""
    model, move = view.props[owner]
    sight = view.pose.position - move[:, 3]
    foreshortening = min(1, 0.4 + 2.4 * abs(sight[2]) / np.linalg.norm(sight))
    return float(model.size[0] * model.size[1] * foreshortening) * (1 if model.category == "car" else 0.3)
