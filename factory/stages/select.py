"""Which of an image's candidates to keep."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from factory.devices import in_batches, to_device
from factory.errors import Reject
from factory.imaging import to_gray
from factory.labels.derive import NO_CLASS, blobs_of
from factory.labels.idmaps import present_ids
from factory.labels.model import Labels, Mask
from factory.metrics.edges import laplacian_of_gaussian
from factory.metrics.fsim import fsim, shrink_factor
from factory.metrics.ssim import ssim
from factory.sample import Sample
from factory.settings.selection import SelectSettings

STRUCTURE_MARGIN = 0.05  # how far below the median LoG+FSIM a candidate has lost the scene
VISIBLE_CONTRAST = 0.1  # of the candidate's standard deviation
ALIKE = 0.7  # closer than this share of the usual distance, one candidate repeats another
CHECKED_OBJECTS = 64  # the largest ones
SCORED_PIXELS = 8_000_000  # at a time, which bounds memory on large images


def select(
    sample: Sample, candidates: Tensor, rule: SelectSettings, keep: int
) -> tuple[list[int], list[float]]:
    """The indices to keep, and every candidate's score. `candidates` may be at FSIM's resolution."""
    source = to_device(to_gray(sample.image), candidates.device)
    if rule.method == "varied":
        shrink = shrink_factor(*source.shape)
        if candidates.shape[1:] == source.shape:
            candidates = _by_parts(lambda part: _pool(part, shrink), candidates)
        source = _pool(source[None], shrink)[0]

    scores = _similarity(source, candidates, rule.method)
    flat = candidates.flatten(1)
    usable = np.isfinite(scores) & (flat.amax(1) > flat.amin(1)).cpu().numpy()
    if not usable.any():
        raise Reject("blank_output", "the translator gave a blank image for every style")
    scores = np.where(usable, scores, -1.0)
    if rule.method == "varied":
        kept = _varied(candidates.cpu().numpy(), scores, usable, sample.labels, shrink, keep)
    else:
        kept = np.argsort(-scores, kind="stable")[: min(keep, usable.sum())].tolist()
    return kept, scores.tolist()


def _by_parts(work: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    return in_batches(work, images, SCORED_PIXELS // images[0].numel())


def _pool(images: Tensor, shrink: int) -> Tensor:
    return images if shrink == 1 else F.avg_pool2d(images.float(), shrink).round().byte()


def _similarity(source: Tensor, candidates: Tensor, method: str) -> NDArray[np.float32]:
    def view(images: Tensor) -> Tensor:
        if method == "varied":
            # The published filter keeps one sign, so an edge that heat inverts would count as lost.
            return laplacian_of_gaussian(images, both_signs=True)
        return laplacian_of_gaussian(images) if method.startswith("log_") else images

    measure = ssim if method.endswith("ssim") else fsim
    reference = view(source)
    return _by_parts(lambda part: measure(reference, view(part)), candidates).cpu().numpy()


def _varied(
    candidates: NDArray[np.uint8],
    scores: NDArray[np.float32],
    usable: NDArray[np.bool_],
    labels: Labels,
    shrink: int,
    keep: int,
) -> list[int]:
    """Prefer candidates that keep the structure and hide the fewest objects, and repeat none before.

    Among those the order of drawing decides. The best score would reward copying the source, and the
    greatest distance the translator's least likely styles.
    """
    moments = np.reshape([cv2.meanStdDev(image) for image in candidates], (-1, 2))
    mean, spread = moments[:, :1], np.maximum(moments[:, 1:], 1e-3)
    lost = scores < np.median(scores[usable]) - STRUCTURE_MARGIN
    hidden = np.zeros(len(candidates), int)
    for region in sorted(_regions(labels), key=lambda mask: -mask.pixels.size)[:CHECKED_OBJECTS]:
        hidden += _contrast(candidates, region, shrink) < VISIBLE_CONTRAST * spread[:, 0]

    thumbnails = np.stack([cv2.resize(image, (16, 16), interpolation=cv2.INTER_AREA) for image in candidates])
    looks = (thumbnails.reshape(len(candidates), -1) - mean) / spread
    distances = np.stack([np.linalg.norm(looks - look, axis=1) for look in looks])
    alike = distances <= ALIKE * np.median(distances[usable][:, usable])
    remaining = np.flatnonzero(usable).tolist()
    kept: list[int] = []
    while remaining and len(kept) < keep:
        best = min(remaining, key=lambda index: (lost[index], hidden[index], alike[index, kept].sum()))
        remaining.remove(best)
        kept.append(best)
    return kept


def _regions(labels: Labels) -> Iterator[Mask]:
    """The labelled objects, or without any the blobs of the semantic map."""
    for instance in labels.objects:
        left, top, width, height = map(int, instance.bbox)
        yield instance.mask or Mask(left, top, np.ones((height, width), bool))
    if labels.semantic is not None and not labels.objects:
        for category in present_ids(labels.semantic):
            if category not in NO_CLASS:
                yield from blobs_of(labels.semantic == category)


def _contrast(candidates: NDArray[np.uint8], region: Mask, shrink: int) -> NDArray[np.float64]:
    """How far an object's pixels lie from the mean of its surroundings, in each candidate."""
    border = 3
    top, left = region.top // shrink, region.left // shrink
    above, before = min(border, top), min(border, left)
    shape = region.pixels[::shrink, ::shrink]
    patches = candidates[
        :, top - above : top + len(shape) + border, left - before : left + shape.shape[1] + border
    ]
    inside = np.zeros(patches.shape[1:], bool)
    place = inside[above:, before:][: len(shape), : shape.shape[1]]
    place[:] = shape[: len(place), : place.shape[1]]
    if inside.all() or not inside.any():
        return np.full(len(candidates), np.inf)
    levels, within = patches.reshape(len(patches), -1), inside.ravel()
    gaps = levels.compress(within, 1) - levels.compress(~within, 1).mean(1, np.float32, keepdims=True)
    return np.sqrt(np.vecdot(gaps, gaps) / gaps.shape[1])
