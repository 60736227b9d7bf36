"""Multi-scale against single-scale discriminators on SAR tiles, at an equal budget and over three seeds."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

from factory.imaging import decode_image
from factory.metrics.kid import kid
from factory.metrics.ssim import ssim
from factory.models.pixels import to_colour, to_network
from factory.realism.features import Extractor
from factory.sample import Sample
from factory.sar.ms_cyclegan import MsCycleGanMethod
from factory.settings.gan import MsCycleGanSettings
from factory.storage import locate
from factory.threads import use_threads
from factory.training.history import SNAPSHOTS
from factory.training.loop import fit

SEEDS = (0, 1, 2)
SET_ASIDE = 6 * 4  # the tiles of the last six training scenes, which are for development


def tiles(folder: Path) -> list[Sample]:
    return [Sample(file.name, decode_image(file.read_bytes())) for file in sorted(folder.iterdir())]


def drift(folder: Path) -> float:
    """The mean change of the translations from one snapshot to the next, in levels of 255."""
    translations = [np.vsplit(snapshot.image, 2)[1] for snapshot in tiles(folder)]
    return float(np.abs(np.diff(np.array(translations, float), axis=0)).mean())


def main() -> None:
    use_threads(1)
    data = Path(os.environ["FACTORY_TEST_DATA"]) / "sar_optical"
    training = [tiles(data / "train" / side)[:-SET_ASIDE] for side in ("sar", "optical")]
    test, truth = tiles(data / "test/sar"), np.stack([tile.image for tile in tiles(data / "test/optical")])
    extract = Extractor()
    real_features = extract(truth)
    print("| scales | seed | drift | KID | SSIM |\n| --- | --- | --- | --- | --- |")
    for scales in (1, 3):
        settings, rows = MsCycleGanSettings(steps=500, width=16, crop=(128, 128), scales=scales), []
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as work:
                fitted = fit(partial(MsCycleGanMethod, settings, *training), seed=seed, folder=locate(work))
                change = drift(Path(work) / SNAPSHOTS)
            with torch.no_grad():
                made = torch.cat([to_colour(fitted.generator(to_network(tile.image))) for tile in test])
            similarity = ssim(torch.from_numpy(truth).movedim(3, 1), made.movedim(3, 1)).mean().item()
            rows.append((change, kid(extract(made.numpy()), real_features), similarity))
            print(f"| {scales} | {seed} |", *(f"{value:.3f} |" for value in rows[-1]), flush=True)
        spreads = zip(np.mean(rows, 0), np.std(rows, 0, ddof=1), strict=True)
        print(f"| {scales} | all |", *(f"{mean:.3f} ± {deviation:.3f} |" for mean, deviation in spreads))


if __name__ == "__main__":
    main()
