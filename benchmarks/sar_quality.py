"""`sar_fast` against per-pixel look-ups on held-out pairs. It takes keys, such as translator.paired=true."""

import os
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from skimage.metrics import peak_signal_noise_ratio
from skimage.registration import phase_cross_correlation

from benchmarks.commands import timed
from benchmarks.cyclegan_quality import tiles
from factory.imaging import to_gray
from factory.metrics.kid import kid
from factory.metrics.ssim import ssim
from factory.models.tensors import load_tensors
from factory.realism.features import Extractor
from factory.sar.translators import SarFast
from factory.settings.sar import SarFastSettings
from factory.storage import locate

Images = NDArray[np.uint8]


def histogram_table(radar: Images, optical: Images) -> Images:
    """From a SAR level's quantile to the mean colour at that quantile of luminance."""
    colours = optical[:, ::2, ::2].reshape(-1, 3)
    colours = colours[np.argsort(colours @ [0.299, 0.587, 0.114], kind="stable")]
    ends = np.bincount(radar.ravel(), minlength=256).cumsum() * (len(colours) - 1) // radar.size
    shares = zip([0, *ends[:-1]], ends, strict=True)
    return np.rint([colours[start : end + 1].mean(0) for start, end in shares]).astype(np.uint8)


def mean_table(radar: Images, optical: Images) -> Images:
    """Each level's mean colour in the pairs, the look-up with the least squared error."""
    counts = np.bincount(radar.ravel(), minlength=256).clip(1)
    sums = [np.bincount(radar.ravel(), optical[..., channel].ravel(), 256) for channel in range(3)]
    return np.rint(np.stack(sums, 1) / counts[:, None]).astype(np.uint8)


def shift(first: Images, second: Images) -> float:
    """In pixels, by phase correlation of gradient magnitudes."""

    def slopes(image: Images) -> NDArray[np.float32]:
        return np.hypot(*np.gradient(cv2.GaussianBlur(to_gray(image).astype(np.float32), (0, 0), 1)))

    return float(np.abs(phase_cross_correlation(slopes(first), slopes(second), upsample_factor=10)[0]).max())


def main(keys: list[str]) -> None:
    data = Path(os.environ["FACTORY_TEST_DATA"]) / "sar_optical"
    with tempfile.TemporaryDirectory() as work:
        paths = f"source.path={data / 'train/sar'}", f"target.path={data / 'train/optical'}"
        fitted = timed("train", "sar_to_optical", *paths, f"output.path={work}/out", *keys)
        translator = SarFast(SarFastSettings())
        translator.load_state_dict(load_tensors(locate(fitted.result["translator"])))
    print(f"The fit took {fitted.seconds:.0f} s.")

    def images(folder: str) -> Images:
        return np.stack([tile.image for tile in tiles(data / folder)])

    training, radar, truth = (
        (images("train/sar"), images("train/optical")),
        images("test/sar"),
        images("test/optical"),
    )
    with torch.inference_mode():
        made = [each.image for tile in tiles(data / "test/sar") for each in translator.variants(tile, 1, 0)]
    results = {
        "histogram-matched look-up": histogram_table(*training)[radar],
        "mean colour per level": mean_table(*training)[radar],
        "sar_fast": np.stack(made),
    }
    extract = Extractor()
    real = extract(truth)
    print("| | KID | SSIM | PSNR | largest shift from the input | median shift from the optical tile |")
    for name, colours in results.items():
        figures = (
            kid(extract(colours), real),
            ssim(torch.from_numpy(truth).movedim(3, 1), torch.from_numpy(colours).movedim(3, 1))
            .mean()
            .item(),
            np.mean(list(map(peak_signal_noise_ratio, truth, colours, strict=True))),
            max(map(shift, radar, colours, strict=True)),
            np.median(list(map(shift, truth, colours, strict=True))),
        )
        print(f"| {name} |", *(f"{figure:.4g} |" for figure in figures))


if __name__ == "__main__":
    main(sys.argv[1:])
