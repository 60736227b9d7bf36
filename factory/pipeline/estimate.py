"""What a run will cost, from translating a few of its images."""

import time
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pyarrow as pa

from factory.errors import Reject
from factory.exports.coco import has_loose_images
from factory.pipeline.generation import Production
from factory.release.schema import row_schema
from factory.settings.recipe import OutputSettings

SAMPLED = 16
SAMPLING_SECONDS = 3.0


@dataclass(frozen=True)
class Estimate:
    """`core_seconds` are for generating on this machine's CPU, and `bytes` the whole release's."""

    sampled: int
    core_seconds: float
    rows: int
    bytes: int
    first_reject: str | None = None


def estimate(production: Production, due: int, output: OutputSettings) -> Estimate:
    make, items = production.maker("cpu"), production.items
    chosen = np.random.default_rng(0).choice(len(items), min(SAMPLED, len(items)), replace=False)
    seconds, rows = [], []
    deadline = first_reject = None
    for position in chosen.tolist():
        (item,) = items.slice(position, 1).to_pylist()
        start = time.perf_counter()
        try:
            _, made, tally = make(item)
            rows += made
            # The first image also pays for loading the translator.
            seconds.append(time.perf_counter() - start if deadline else sum(tally.seconds.values()))
            deadline = deadline or time.perf_counter() + SAMPLING_SECONDS - seconds[0]
        except Reject as reject:
            first_reject = first_reject or str(reject)
        if deadline and time.perf_counter() > deadline:
            break
    if not seconds:
        return Estimate(0, 0.0, 0, 0, first_reject)
    scale = items["reason"].null_count / len(seconds)
    table = pa.Table.from_pylist(rows, row_schema(production.reader.columns))
    size = table.nbytes
    if "coco" in output.formats:
        loose = ["image", "panoptic"] if has_loose_images(output.image_files, len(rows) * scale) else []
        size += table.select([*loose, "objects", "segments"]).nbytes
    size += len({"yolo", "yolo_seg", "masks"} & {*output.formats}) * table["image"].nbytes
    each = fmean(seconds[1:] or seconds)
    return Estimate(
        len(seconds), round(each * due, 1), round(len(rows) * scale), round(size * scale), first_reject
    )
