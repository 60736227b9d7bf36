"""Radar restoration, scored on noise and holes that are put into held-out frames.

python -m benchmarks.radar_quality [--split develop] [--steps N] [FOLDER ...]
"""

import argparse
import os
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from factory.inputs import open_source
from factory.labels.derive import blobs_of
from factory.metrics.spectrum import mean_spectrum, spectrum_distance
from factory.radar.frame import Frame
from factory.radar.restorers import OpenCvRestorer, SeaRestorer
from factory.radar.training import SeaMethod
from factory.settings.data import ClassSettings
from factory.settings.radar import OpenCvSettings, RadarSource, SeaSettings
from factory.sources.frames import Frames
from factory.threads import use_threads
from factory.training.loop import fit

# The frames of each split, and roughly where the antenna lies (x, y), from the curvature of the echoes.
SPLITS = {
    "sea_clutter": {"train": slice(0, 6), "develop": slice(6, 8), "test": slice(8, 10)},
    "wamos_polar": {"train": slice(0, 1), "develop": slice(1, 2), "test": slice(2, 3)},
}
SEA_CLUTTER_ANTENNA = (215, -150)
GAINS = (0.5, 1, 2)
LOCAL = 45  # the side of the window whose standard deviation an implant is measured in
SMALL, LARGE = (5, 9), (40, 60)


def read(folder):
    path = Path(os.environ["FACTORY_TEST_DATA"]) / "marine_radar" / folder
    source = open_source(RadarSource(path=str(path)), ClassSettings())
    return Frames(source.reader, source.items)


def squares(frame, widths, count, gap, rng):
    """Windows that lie at sea, `gap` pixels apart."""
    free, windows = frame.sea.copy(), []
    for _ in range(50 * count):
        side = rng.integers(widths[0], widths[1] + 1)
        top, left = rng.integers(np.array(free.shape) - side)
        if len(windows) < count and free[window := np.s_[top : top + side, left : left + side]].all():
            free[max(top - gap, 0) : top + side + gap, max(left - gap, 0) : left + side + gap] = False
            windows.append(window)
    return windows


def disc(side):
    offsets = np.arange(side) - (side - 1) / 2
    return np.hypot(offsets[:, None], offsets) <= side / 2 - 0.1


def implant(frame, rng, blur=0.0):
    """The echo with discs of 3 to 6 local deviations and squares of 2 to 4 added, and where those are."""
    mean = frame.means(frame.echo, LOCAL, LOCAL)
    spread = np.sqrt((frame.means(frame.echo**2, LOCAL, LOCAL) - mean**2).clip(min=0))
    added, implants = np.zeros_like(mean), []
    for window in squares(frame, (40, 100), frame.sea.sum() // 100_000, 100, rng):
        added[window] = rng.uniform(2, 4) * spread[window]
        implants.append(("regions", window, added[window] > 0))
    rest = replace(frame, sea=frame.sea & ~frame.grown(added > 0, 10))
    for window in squares(rest, (3, 15), frame.sea.sum() // 6000, 20, rng):
        shape = disc(len(added[window]))
        added[window] = shape * rng.uniform(3, 6) * spread[window].mean()
        implants.append(("objects", window, shape))
    return frame.echo + (cv2.GaussianBlur(added, (0, 0), blur) if blur else added), added > 0, implants


def with_noise(samples):
    """As a user's frames are: the fit never sees a clean one."""
    rng = np.random.default_rng(2)
    echoes = (np.rint(implant(Frame.of(sample), rng)[0]).clip(0, 255) for sample in samples)
    return [replace(each, image=echo.astype(np.uint8)) for each, echo in zip(samples, echoes, strict=True)]


def detection(restorer, frames, rounds, blur=0.0):
    """Implants are added before the gain, which clips at 255.

    One counts as found if half of it is flagged. Flags over 3 pixels away are false, even on real noise.
    """
    for gain in GAINS:
        rng, scores = np.random.default_rng(0), defaultdict(list)
        for frame in frames * rounds:
            echo, covered, implants = implant(frame, rng, blur)
            flagged = restorer.find(replace(frame, echo=np.rint(gain * echo).clip(0, 255))).noise
            for kind, window, shape in implants:
                scores[kind].append(flagged[window][shape].mean() >= 0.5)
            scores["sea flagged"].append(flagged[frame.sea & ~frame.grown(covered, 3)].mean())
        shares = ", ".join(f"{name} {np.mean(each):.2%} (n={len(each)})" for name, each in scores.items())
        print(f"  gain {gain}: {shares}", flush=True)


def copied(frame, holes, windows, rng=None):
    """Each hole takes a patch of clean sea from the same range: any, or without `rng` the nearest."""
    echo, clean = frame.echo.copy(), frame.sea & ~holes
    for rows, columns in windows:
        side = rows.stop - rows.start
        whole = cv2.erode(clean.view(np.uint8), np.ones((side, side)), anchor=(0, 0), borderValue=0)
        tops, lefts = np.nonzero(whole)
        x, y = np.subtract(SEA_CLUTTER_ANTENNA, side / 2)
        ranges = np.append(lefts, columns.start), np.append(tops, rows.start)
        ranges = ranges[0] if frame.polar else np.hypot(ranges[0] - x, ranges[1] - y)
        off = np.abs(ranges[:-1] - ranges[-1])
        same = np.flatnonzero(off <= off.min() + 1)
        nearest = same[np.hypot(tops[same] - rows.start, lefts[same] - columns.start).argmin()]
        chosen = rng.choice(same) if rng else nearest
        echo[rows, columns] = frame.echo[tops[chosen] :, lefts[chosen] :][:side, :side]
    return echo


def filling(restorers, frames, widths, pixels_per_hole, rounds):
    """PSNR is that of all hole pixels together; contrast is the root of the holes' mean variance."""
    rng, patches = np.random.default_rng(1), defaultdict(list)
    for frame in frames * rounds:
        windows = squares(frame, widths, frame.sea.sum() // pixels_per_hole, 2 * widths[0] // 3 + 8, rng)
        holes = np.zeros_like(frame.sea)
        for window in windows:
            holes[window] = True
        holed = replace(frame, echo=frame.echo * ~holes)
        fills = {name: each.fill(holed, holes, rng) for name, each in restorers.items()}
        if widths == LARGE:
            fills["any copy"] = copied(frame, holes, windows, rng)
            fills["nearest copy"] = copied(frame, holes, windows)
            for name in ("sea", "smooth"):  # as when noise hides the same sea in the turn before
                alone = replace(holed, previous=None)
                fills[f"{name}, alone"] = restorers[name].fill(alone, holes, np.random.default_rng(0))
        for name, echo in (fills | {"truth": frame.echo}).items():
            patches[name] += [np.rint(echo[window]).clip(0, 255) for window in windows]
    truth = patches.pop("truth")
    for name, made in patches.items():
        errors = np.concatenate([(ours - real).ravel() for ours, real in zip(made, truth, strict=True)])
        line = (
            f"  {len(made)} holes of {widths}, {name}: PSNR {10 * np.log10(255**2 / np.mean(errors**2)):.2f}"
        )
        if widths == LARGE:
            distance = spectrum_distance(*(mean_spectrum(each, LARGE[0]) for each in (made, truth)))
            ours, real = (np.sqrt(np.mean([patch.var() for patch in each])) for each in (made, truth))
            line += f", spectrum {distance:.3f}, contrast {ours / real:.3f}"
        print(line, flush=True)


def score(sea, frames):
    rounds = max(1, 1_500_000 // sum(frame.echo.size for frame in frames))
    smooth = SeaRestorer(SeaSettings(smooth=True))
    smooth.load_state_dict(sea.state_dict())
    opencv = {name: OpenCvRestorer(OpenCvSettings(preset=name)) for name in ("telea", "navier_stokes")}
    boxes = sum(1 for frame in frames for _ in blobs_of(sea.find(frame).noise))
    print(f" sea: {boxes / len(frames):.0f} boxes in a bare frame")
    detection(sea, frames, 4 * rounds)
    print(" sea, implants blurred by 1 pixel")
    detection(sea, frames, rounds, blur=1.0)
    print(" the rules alone, as in the OpenCV presets")
    detection(opencv["telea"], frames, rounds)
    restorers = {"sea": sea, "smooth": smooth, **opencv}
    filling(restorers, frames, SMALL, 1500, 2 * rounds)
    filling(restorers, frames, LARGE, 30_000, 6 * rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", default=list(SPLITS))
    parser.add_argument("--split", choices=("develop", "test"), default="test")
    parser.add_argument("--steps", type=int, default=SeaSettings.steps)
    options = parser.parse_args()
    use_threads(1)
    for folder in options.folders:
        samples, start = read(folder), time.process_time()
        train = with_noise(samples[SPLITS[folder]["train"]])
        sea = fit(lambda train=train: SeaMethod(SeaSettings(steps=options.steps), train, ()))
        print(f"{folder}: fitted in {time.process_time() - start:.0f} s of one core")
        score(sea, [Frame.of(sample) for sample in samples[SPLITS[folder][options.split]]])


if __name__ == "__main__":
    main()
