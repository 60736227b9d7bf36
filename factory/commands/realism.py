"""`factory realism`: how far made images are from real ones, by FID, KID, spectrum and t-SNE."""

from collections.abc import Sequence

import numpy as np

from factory.commands.result import Result, columns
from factory.console import Console
from factory.inputs.roles import some_frames
from factory.memory import without_collection
from factory.metrics.embedding import embed
from factory.metrics.spectrum import slope
from factory.recipe import load_recipe
from factory.report.charts import chart
from factory.report.page import realism_page
from factory.storage import locate
from factory.threads import local_device


def realism(
    made: str, real: str, overrides: Sequence[str], beside: Sequence[str], page: str, console: Console
) -> Result:
    recipe = load_recipe(None, overrides)
    settings, names = recipe.realism, list(dict.fromkeys([made, *beside]))
    frames = {name: some_frames(name, settings.sample) for name in (*names, real)}

    with without_collection():
        from factory.realism.compare import Appearance, common_measure, distances
        from factory.realism.features import Extractor

        extract = Extractor(settings.extractor, local_device(recipe.compute.device))
    sets = {}
    for name, each in frames.items():
        console.say(f"Reading {len(each)} images of {name}")
        sets[name] = Appearance.of(name, each.usable(), extract)
    side, count = common_measure(*sets.values())
    figures = {name: distances(sets[name], sets[real], side, count) for name in names}
    own = dict(zip(("slope", "r2"), slope(sets[real].spectrum(side)), strict=True))

    table = [["", "images", "FID", "KID", "spectrum distance", "slope", "R²"]]
    for name, values in {real: own, **figures}.items():
        cells = [f"{values[key]:.4g}" if key in values else "" for key in figures[made]]
        table.append([name, str(len(sets[name].features)), *cells])
    method = (
        f"Features of {settings.extractor}; FID of {count} images a side; spectra of {side}x{side} pixels."
    )
    frequencies = np.arange(1, side // 2 + 1) / side
    spectra = {name: np.log10(np.c_[frequencies, each.spectrum(side)]) for name, each in sets.items()}
    charts = [
        chart("Radial power spectrum, log10", "log10 cycles per pixel", spectra),
        chart(
            "t-SNE of the features", None, embed({name: each.features.numpy() for name, each in sets.items()})
        ),
    ]
    (file := locate(page)).write(realism_page(table, method, charts))
    data = {"status": "compared", "extractor": settings.extractor, **figures[made], "page": file}
    data |= {"real": own, "beside": {name: figures[name] for name in beside}}
    return Result(data, f"{columns(table)}\n{method}\nThe charts are in {file}")
