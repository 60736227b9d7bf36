"""Memory and seams for a 16,000 x 16,000 scene, through the command. It takes a fitted translator."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import rasterio
from rasterio.windows import Window

from benchmarks.commands import timed
from benchmarks.cyclegan_quality import tiles
from benchmarks.timing import peak_gigabytes
from factory.settings.sar import SarSource

SIDE = 16_000
PATCH = 250  # so that the patches' borders do not fall on the tiles'


def write_scene(file: Path) -> None:
    """A patchwork of real chips, as 16-bit amplitudes in strips, which is how Sentinel-1 comes."""
    chips = [
        tile.image[:PATCH, :PATCH]
        for tile in tiles(Path(os.environ["FACTORY_TEST_DATA"]) / "sar_optical/train/sar")
    ]
    rng, placed = np.random.default_rng(0), rasterio.Affine(10, 0, 500_000, 0, -10, 4_800_000)
    with rasterio.open(file, "w", "GTiff", SIDE, SIDE, 1, "EPSG:32631", placed, "uint16") as scene:
        for top in range(0, SIDE, PATCH):
            strip = np.hstack([chips[index] for index in rng.integers(len(chips), size=SIDE // PATCH)])
            scene.write(4 * strip.astype(np.uint16) + 1, 1, Window(0, top, SIDE, PATCH))


def note_peaks(peaks: dict[int, float]) -> None:
    """The kernel's high-water mark of each process that the command has started, in GB."""
    for process in psutil.Process().children(recursive=True):
        with suppress(OSError, IndexError):
            peaks[process.pid] = peak_gigabytes(process.pid)


def steps(mosaic: Path) -> tuple[float, float]:
    """The mean step between neighbouring pixels across the tiles' borders, and elsewhere."""
    down, across, above = [], np.zeros(SIDE - 1), None
    with rasterio.open(mosaic) as scene:
        for top in range(0, SIDE, 128):
            strip = scene.read(window=Window(0, top, SIDE, min(128, SIDE - top))).astype(np.int16)
            across += np.abs(np.diff(strip, axis=2)).sum((0, 1)) / (3 * SIDE)
            down += list(
                np.abs(np.diff(strip if above is None else np.hstack([above, strip]), axis=1)).mean((0, 2))
            )
            above = strip[:, -1:]
    both, is_border = np.stack([down, across]), np.arange(1, SIDE) % SarSource.tile == 0
    return both[:, is_border].mean(), both[:, ~is_border].mean()


def main(weights: str) -> None:
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(1) as pool:
        (Path(work) / "scenes").mkdir()
        write_scene(Path(work) / "scenes/scene.tif")
        keys = f"source.path={work}/scenes", f"output.path={work}/out", f"translator.weights={weights}"
        running = pool.submit(timed, "run", "sar_to_optical", *keys, "output.formats=[parquet, mosaic]")
        peaks: dict[int, float] = {}
        while wait([running], timeout=0.5).not_done:
            note_peaks(peaks)
        run = running.result()
        print(f"{run.seconds:.0f} s; the command's own peak memory is {run.gigabytes:.2f} GB")
        print("the largest processes:", *(f"{peak:.2f} GB" for peak in sorted(peaks.values())[:-5:-1]))
        border, elsewhere = steps(Path(run.result["release"]) / "mosaic/train/scene.tif")
        print(
            f"steps of {border:.2f} across borders and {elsewhere:.2f} elsewhere: {border / elsewhere:.3f}x"
        )


if __name__ == "__main__":
    main(sys.argv[1])
