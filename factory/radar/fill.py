"""Filling holes with what their rims predict, plus as much real sea as the rims leave open.

A network gives the fill of least error, which fades to the mean a few pixels in. For texture, the same hole
is cut into clean sea nearby. What the network fails to predict there is added here, and so meets the rim
without a seam.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from factory.labels.derive import blobs_of
from factory.radar.clutter import Clutter, nearby_clutter
from factory.radar.frame import Flags, Floats, Frame
from factory.radar.previous import carried_over
from factory.radar.rules import LEAST_REGION, by_contrast

CONTEXT = 10  # pixels around a hole, at least
SIZE_STEP = 16  # windows of one size share a batch
BATCH_PIXELS = 250_000
DONORS = 12  # places tried for each hole
# Texture is independent of the lost waves, so all of its power adds to the error. A little less saves 0.3 dB.
TEXTURE = 0.93
STRONGEST = 3.0  # standard deviations; an object that the rules miss comes back as no more than a wave

Predictor = Callable[[Floats, Flags], Floats]  # of a stack of windows, from their clean pixels


def fill_with_sea(frame: Frame, holes: Flags, predict: Predictor, rng: np.random.Generator | None) -> Floats:
    """The frame's new echo, of which only the holes count. Without `rng` it is smooth."""
    clean = frame.sea & ~holes
    clutter = nearby_clutter(frame, clean)
    clutter.level[:] += clutter.spread * _known_waves(frame, holes, clutter)
    seam, pad = frame.seam(holes), CONTEXT + SIZE_STEP
    excess, clean, spread = (
        frame.padded(np.roll(each, -seam, axis=0), pad, pad)
        for each in (clutter.standardise(frame.echo) * clean, clean, clutter.spread)
    )
    by_size = defaultdict(list)
    for blob in blobs_of(np.roll(holes, -seam, axis=0)):
        (rows, columns), pixels = blob.window, blob.pixels
        size = tuple(-(-(side + 2 * CONTEXT) // SIZE_STEP) * SIZE_STEP for side in pixels.shape)
        inset = (np.array(size) - pixels.shape) // 2
        by_size[size].append(
            (np.array([rows.start, columns.start]) + pad - inset, np.argwhere(pixels) + inset)
        )

    filled = np.zeros_like(excess)
    for size, members in by_size.items():
        values, known, spreads = (sliding_window_view(each, size) for each in (excess, clean, spread))
        step = max(1, BATCH_PIXELS // (size[0] * size[1]))
        for batch in (members[start : start + step] for start in range(0, len(members), step)):
            tops, lefts = np.transpose([corner for corner, _ in batch])
            guesses = predict(values[tops, lefts], known[tops, lefts])
            if rng is not None:
                donors = np.stack([_donor(values, known, spreads, at, frame.polar, rng) for at, _ in batch])
                guesses += TEXTURE * (donors - predict(donors, known[tops, lefts]))
            for guess, (corner, spots) in zip(guesses, batch, strict=True):
                filled[*(corner + spots).T] = guess[*spots.T]
    return clutter.level + clutter.spread * np.roll(filled[pad:-pad, pad:-pad], seam, axis=0)


def _known_waves(frame: Frame, holes: Flags, clutter: Clutter) -> Floats | float:
    """From the turn before. Small holes do not need it, and may hide a slow boat in both turns."""
    large = np.zeros_like(holes)
    for spots in frame.each_blob(holes):
        large[spots] = len(spots[0]) >= LEAST_REGION
    if frame.previous is None or not large.any():
        return 0.0
    before = replace(frame, echo=frame.previous)
    clean = frame.sea & ~frame.grown(by_contrast(before)[0].noise | (holes & ~large), 2)
    earlier = nearby_clutter(before, clean).standardise(before.echo).clip(-STRONGEST, STRONGEST) * clean
    return carried_over(frame, clutter.standardise(frame.echo), frame.sea & ~holes, earlier)


def _donor(
    values: Floats, known: Flags, spreads: Floats, corner: np.ndarray, polar: bool, rng: np.random.Generator
) -> Floats:
    """A window of clean sea near `corner` whose clutter is as strong, and so lies at the same range."""
    size = np.array(values.shape[2:])
    angles = rng.uniform(0, 2 * np.pi, DONORS)
    ways = np.stack([np.sign(np.sin(angles)), 0 * angles] if polar else [np.sin(angles), np.cos(angles)], 1)
    places = corner + ways * size * rng.uniform(0.8, 2.5, (DONORS, 1))
    tops, lefts = places.astype(int).clip(0, np.array(values.shape[:2]) - 1).T
    middle = tuple(size // 2)
    unlike = np.abs(spreads[tops, lefts, *middle] / spreads[*corner, *middle] - 1)
    unclean = 1 - known[tops, lefts, ::2, ::2].mean(axis=(1, 2))
    donor, missing = np.zeros(size, np.float32), np.ones(size, bool)
    for best in np.argsort(unlike + 2 * unclean):
        place = tops[best], lefts[best]
        np.copyto(donor, values[place], where=missing)
        if not (missing := missing & ~known[place]).any():
            break
    return donor
