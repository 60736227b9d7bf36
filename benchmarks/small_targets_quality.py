"""Small-target detectors on SIRST at 256x256: python -m benchmarks.small_targets_quality STUDY [--validate]

They train on the 213 training frames and are scored on the 214 test frames. With `--validate`, every third
training frame is held out and scored instead, and the test frames are not read: settings are chosen so.
"""

import argparse
import os
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from factory.detectors.score import score
from factory.inputs import open_source
from factory.labels.model import Labels
from factory.sample import Sample
from factory.settings.data import ClassSettings
from factory.settings.detector import MSHNET_EPOCHS, DetectorSettings
from factory.settings.small_targets import ImplantSettings, SmallTargetsSource
from factory.small_targets.presets import ImplantMethod
from factory.threads import use_threads
from factory.training.detector import detector_method
from factory.training.loop import fit

Run = tuple[str, int, Sequence[Sample], dict[str, Any]]  # a row's name, the seed, the data, detector keys


def implanted(frames: Sequence[Sample], variants: int, seed: int = 0) -> list[Sample]:
    implanter = fit(lambda: ImplantMethod(ImplantSettings(), frames, ()))
    return [made for frame in frames for made in implanter.variants(frame, variants, seed)]


def unlabelled(frames: Sequence[Sample]) -> list[Sample]:
    return [replace(frame, labels=Labels(), scene=Labels()) for frame in frames]


def best(frames: Sequence[Sample]) -> Iterator[Run]:
    yield "real and implanted", 0, implanted(frames, 12), {"steps": 12000, "threshold": 0.9}


def wide(frames: Sequence[Sample]) -> Iterator[Run]:
    keys = {"steps": 10000, "window": 64, "heads": 2, "threshold": 0.9}
    yield "with more context", 0, implanted(frames, 16), keys


def published(frames: Sequence[Sample]) -> Iterator[Run]:
    yield "MSHNet", 0, frames, {"preset": "mshnet", "steps": MSHNET_EPOCHS * len(frames) // 4}


def implants(frames: Sequence[Sample]) -> Iterator[Run]:
    yield "implants alone", 0, implanted(unlabelled(frames), 4), {}


def few(frames: Sequence[Sample]) -> Iterator[Run]:
    """Each seed labels 20 other frames. The implants go into those, and into the rest without labels."""
    for seed in range(3):
        shuffled = [frames[index] for index in np.random.default_rng(seed).permutation(len(frames))]
        labelled, rest = shuffled[:20], unlabelled(shuffled[20:])
        release = implanted(labelled + rest, 4, seed)
        mixed = labelled * (len(release) // 20) + release  # drawn equally often, as with `real.path`
        yield "20 labelled", seed, labelled, {"steps": 1000}
        yield "20 labelled and implants", seed, mixed, {"steps": 1000}


def ablation(frames: Sequence[Sample]) -> Iterator[Run]:
    for seed in range(2):
        for loss, heads in [("iou", 4), ("dice", 4), ("scale", 4), *(("sls", n) for n in (4, 3, 2, 1))]:
            yield f"{loss}, {heads} heads", seed, frames, {"steps": 400, "loss": loss, "heads": heads}


STUDIES = {study.__name__: study for study in (best, wide, published, implants, few, ablation)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--steps", type=int, help="instead of the study's own")
    arguments = parser.parse_args()
    use_threads(1)
    source = open_source(SmallTargetsSource(path=f"{os.environ['FACTORY_TEST_DATA']}/sirst"), ClassSettings())

    def read(split: str) -> list[Sample]:
        return [source.reader.read(item) for item in source.items.to_pylist() if item["split"] == split]

    training = read("train")
    held_out = training[::3] if arguments.validate else read("test")
    training = [frame for frame in training if frame not in held_out]
    table: dict[str, list[tuple[float, ...]]] = {}
    for name, seed, frames, keys in STUDIES[arguments.study](training):
        settings = replace(DetectorSettings(preset="spotter", score_size=256), **keys)
        settings = replace(settings, steps=arguments.steps or settings.steps)
        start = time.process_time()
        method = partial(detector_method, settings, source.categories, frames)
        detector = fit(method, seed=seed, device=arguments.device)
        seconds = time.process_time() - start
        scores = score(detector, held_out, source.categories)
        print(f"{name}, seed {seed}, {seconds:.0f} core-seconds: {scores}", flush=True)
        table.setdefault(name, []).append((scores["score"], scores["details"]["Pd"], scores["details"]["Fa"]))
    print("| | IoU | Pd | Fa, 1e-6 |")
    for name, runs in table.items():
        print(f"| {name} | {' | '.join(map(_with_spread, zip(*runs, strict=True)))} |")


def _with_spread(values: Sequence[float]) -> str:
    return f"{statistics.fmean(values):.1f}" + (f" ± {statistics.stdev(values):.1f}" if values[1:] else "")


if __name__ == "__main__":
    main()
