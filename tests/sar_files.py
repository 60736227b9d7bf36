"""Made-up SAR scenes."""

import numpy as np
import rasterio

PLACED = {
    "crs": rasterio.CRS.from_epsg(32631),
    "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_800_000),
}


def backscatter(height, width, seed=0):
    """The power of fields 16 pixels wide, under the speckle of four looks."""
    rng = np.random.default_rng(seed)
    fields = rng.lognormal(-3, 0.8, (height // 16 + 1, width // 16 + 1)).repeat(16, 0).repeat(16, 1)
    return (fields[:height, :width] * rng.gamma(4, 1 / 4, (height, width))).astype(np.float32)


def write_scene(file, values, descriptions=None, **profile):
    bands = values.reshape(-1, *values.shape[-2:])
    count, height, width = bands.shape
    file.parent.mkdir(exist_ok=True)
    with rasterio.open(
        file, "w", "GTiff", width, height, count, dtype=bands.dtype, **PLACED | profile
    ) as scene:
        scene.write(bands)
        if descriptions:
            scene.descriptions = descriptions
