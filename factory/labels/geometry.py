"""Changes of geometry that move an image and all of its labels together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.columns import Placed
from factory.imaging import TURNS
from factory.labels.idmaps import present_ids
from factory.labels.model import Box, Instance, Labels, Mask, Panoptic, Size
from factory.sample import Sample
from factory.settings.data import GeometrySettings

_SLACK = 1e-6  # for the rounding of a sum that ends on the edge


def scale(sample: Sample, settings: GeometrySettings) -> Sample:
    """The part of a recipe's geometry that all variants of an image share."""
    if settings.size:
        return resize(sample, settings.size)
    if settings.short_side:
        height, width = sample.image.shape[:2]
        factor = settings.short_side / min(width, height)
        return resize(sample, (round(width * factor), round(height * factor)))
    return sample


def vary(sample: Sample, settings: GeometrySettings, rng: np.random.Generator) -> Sample:
    """One variant's random crop and flip. A window larger than the image shrinks to fit it."""
    if settings.crop:
        height, width = sample.image.shape[:2]
        window = min(settings.crop[0], width), min(settings.crop[1], height)
        left, top = rng.integers((width - window[0], height - window[1]), endpoint=True).tolist()
        sample = crop(sample, left, top, *window)
    if settings.flip and rng.random() < settings.flip:
        sample = flip(sample)
    return sample


def resize(sample: Sample, size: Size) -> Sample:
    """Each label pixel takes the value that lies under its centre."""
    height, width = sample.image.shape[:2]
    if tuple(size) == (width, height):
        return sample
    shrinks = size[0] <= width and size[1] <= height
    image = cv2.resize(sample.image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return _moved(sample, image, _Move(_Axis.resized(width, size[0]), _Axis.resized(height, size[1])))


def crop(sample: Sample, left: int, top: int, width: int, height: int) -> Sample:
    image = sample.image[top : top + height, left : left + width]
    if min(left, top) < 0 or image.shape[:2] != (height, width) or not image.size:
        raise ValueError(f"the window {left, top, width, height} is not inside {sample.source_id}")
    return _moved(sample, image.copy(), _Move(_Axis.cropped(left, width), _Axis.cropped(top, height)))


def flip(sample: Sample) -> Sample:
    """Mirror left to right."""
    height, width = sample.image.shape[:2]
    move = _Move(_Axis.whole(width, mirror=True), _Axis.whole(height, mirror=False))
    return _moved(sample, cv2.flip(sample.image, 1), move)


def turn_labels_upright(labels: Labels, stored: Size, orientation: int) -> Labels:
    """Labels that were drawn on a file's stored pixels, turned as its EXIF orientation turns those."""
    transpose, mirror_rows, mirror_columns = TURNS[orientation]
    width, height = stored
    mirror_x, mirror_y = (mirror_rows, mirror_columns) if transpose else (mirror_columns, mirror_rows)
    labels = _Move(_Axis.whole(width, mirror=mirror_x), _Axis.whole(height, mirror=mirror_y)).labels(labels)
    return _transposed(labels) if transpose else labels


def clip_box(box: Box, size: Size) -> Box | None:
    """The part of a box inside an image, or None. A box that lies inside keeps its numbers exactly."""
    x, y, width, height = box
    if 0 <= x < x + width - _SLACK <= size[0] and 0 <= y < y + height - _SLACK <= size[1]:
        return box
    x, width = _clip_span(box[0], box[2], size[0])
    y, height = _clip_span(box[1], box[3], size[1])
    return (x, y, width, height) if width > 0 and height > 0 else None


def _clip_span(start: float, length: float, limit: int) -> tuple[float, float]:
    if start < 0:
        start, length = 0.0, length + start
    if start + length > limit + _SLACK:
        length = limit - start
    return start, length if length > _SLACK else 0.0


@dataclass(frozen=True)
class _Axis:
    """New pixel `i` shows old pixel `sources[i]`, and coordinate `x` moves to `factor * x + offset`."""

    sources: NDArray[np.integer[Any]]
    factor: float
    offset: float

    @staticmethod
    def resized(old: int, new: int) -> _Axis:
        return _Axis((2 * np.arange(new) + 1) * old // (2 * new), new / old, 0)

    @staticmethod
    def cropped(start: int, length: int) -> _Axis:
        return _Axis(np.arange(start, start + length), 1, -start)

    @staticmethod
    def whole(length: int, *, mirror: bool) -> _Axis:
        return _Axis(np.arange(length)[::-1], -1, length) if mirror else _Axis.cropped(0, length)

    def span(self, start: float, length: float) -> tuple[float, float]:
        edge = start if self.factor > 0 else start + length
        return self.factor * edge + self.offset, abs(self.factor) * length

    def showing(self, window: slice) -> NDArray[np.intp]:
        """The new pixels that show this range of old ones."""
        return np.flatnonzero((self.sources >= window.start) & (self.sources < window.stop))


@dataclass(frozen=True)
class _Move:
    x: _Axis
    y: _Axis

    def labels(self, labels: Labels) -> Labels:
        objects = filter(None, map(self.instance, labels.objects))
        return Labels(
            None if labels.semantic is None else self.pixels(labels.semantic),
            tuple(replace(new, facts=self.facts(new.facts)) if new.facts else new for new in objects),
            labels.panoptic and self.panoptic(labels.panoptic),
        )

    def facts(self, facts: Mapping[str, Any], shape: tuple[int, ...] | None = None) -> dict[str, Any]:
        """`shape` is the old image's."""

        def moved(fact: Any) -> Any:
            if isinstance(fact, Placed):
                return fact.moved((self.x.factor, self.y.factor), (self.x.offset, self.y.offset))
            return self.pixels(fact) if isinstance(fact, np.ndarray) and fact.shape[:2] == shape else fact

        return {name: moved(fact) for name, fact in facts.items()}

    def pixels(self, ids: NDArray[Any]) -> NDArray[Any]:
        return ids.take(self.y.sources, axis=0).take(self.x.sources, axis=1)

    def panoptic(self, panoptic: Panoptic) -> Panoptic:
        ids = self.pixels(panoptic.ids)
        left = set(present_ids(ids))
        return Panoptic(ids, tuple(segment for segment in panoptic.segments if segment.id in left))

    def mask(self, mask: Mask) -> Mask | None:
        rows, columns = self.y.showing(mask.window[0]), self.x.showing(mask.window[1])
        if not rows.size or not columns.size:
            return None
        pixels = mask.pixels[self.y.sources[rows] - mask.top].take(
            self.x.sources[columns] - mask.left, axis=1
        )
        return Mask.around(pixels, int(columns[0]), int(rows[0]))

    def instance(self, old: Instance) -> Instance | None:
        x, width = self.x.span(old.bbox[0], old.bbox[2])
        y, height = self.y.span(old.bbox[1], old.bbox[3])
        box = clip_box((x, y, width, height), (len(self.x.sources), len(self.y.sources)))
        if old.mask is None:
            if box is None:
                return None
            return replace(old, bbox=box, area=old.area * (box[2] * box[3] / (old.bbox[2] * old.bbox[3])))
        mask = self.mask(old.mask)
        if mask is None:
            return None
        # What a cut leaves of a shape may fill only a corner of what it leaves of the box.
        if box is None or width - box[2] + height - box[3] > 1e-6:
            box = mask.bbox
        area = old.area if mask.area == old.mask.area else float(mask.area)
        return replace(old, bbox=box, area=area, mask=mask)


def _moved(sample: Sample, image: NDArray[Any], move: _Move) -> Sample:
    labels = move.labels(sample.labels)
    scene = labels if sample.scene is sample.labels else move.labels(sample.scene)
    facts = move.facts(sample.facts, sample.image.shape[:2])
    return replace(sample, image=image, labels=labels, scene=scene, facts=facts)


def _transposed(labels: Labels) -> Labels:
    def instance(old: Instance) -> Instance:
        x, y, width, height = old.bbox
        mask = old.mask and Mask(old.mask.top, old.mask.left, old.mask.pixels.T.copy())
        return replace(old, bbox=(y, x, height, width), mask=mask)

    return Labels(
        None if labels.semantic is None else labels.semantic.T.copy(),
        tuple(map(instance, labels.objects)),
        labels.panoptic and replace(labels.panoptic, ids=labels.panoptic.ids.T.copy()),
    )
