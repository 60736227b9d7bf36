"""Operations on maps of ids. They work on runs of equal pixels, of which a label map has few."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from factory.labels.model import Box

IdMap = NDArray[np.integer[Any]]


def present_ids(ids: IdMap) -> list[int]:
    """The ids that occur, in ascending order."""
    return np.unique(_runs(ids)[0]).tolist()


def replace_ids(ids: IdMap, new: Mapping[int, int], dtype: DTypeLike) -> NDArray[Any]:
    """The map with each id replaced. `new` covers every id that occurs."""
    values, _, lengths = _runs(ids)
    distinct, which = np.unique(values, return_inverse=True)
    replacements = np.array([new[value] for value in distinct.tolist()], dtype)
    return np.repeat(replacements[which], lengths).reshape(ids.shape)


def extents(ids: IdMap) -> dict[int, tuple[Box, int]]:
    """The tight box and the pixel count of each id but 0."""
    values, starts, lengths = _runs(ids)
    order = np.argsort(values, kind="stable")
    distinct, first = np.unique(values[order], return_index=True)
    rows, columns = np.divmod(starts[order], ids.shape[1])
    left, top = np.minimum.reduceat(columns, first), np.minimum.reduceat(rows, first)
    right = np.maximum.reduceat(columns + lengths[order], first)
    bottom = np.maximum.reduceat(rows + 1, first)
    boxes = np.stack([left, top, right - left, bottom - top], axis=1).tolist()
    areas = np.add.reduceat(lengths[order], first).tolist()
    return {
        id: (tuple(box), area) for id, box, area in zip(distinct.tolist(), boxes, areas, strict=True) if id
    }


def _runs(ids: IdMap) -> tuple[IdMap, NDArray[np.intp], NDArray[np.intp]]:
    """The value, flat start and length of each run. No run crosses the end of a row."""
    begins = np.ones(ids.shape, bool)
    np.not_equal(ids[:, 1:], ids[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    return ids.ravel()[starts], starts, np.diff(starts, append=ids.size)
