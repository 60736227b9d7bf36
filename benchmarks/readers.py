"""Each reader at two sizes, planning a file of COCO's size, and COCO to YOLO beside other libraries.

    python -m benchmarks.readers FOLDER --peers PYTHON

PYTHON is that of an environment with supervision and datumaro. `--release` adds outputs to time as sources.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import layouts
from benchmarks.commands import timed
from factory.inputs import open_source
from factory.settings.data import ClassSettings, InputSettings

SIZES = (1_000, 100_000)
READ = 1_000
show = partial(print, flush=True)
# Each loads `labels` and `images`, and writes YOLO's label files to `out`; none copies an image.
CONVERTERS = {
    "factory": """
from collections import Counter
import pandas  # which pyarrow would import on first use
from factory.exports.yolo import box_line
from factory.settings.data import ClassSettings, InputSettings
from factory.inputs import open_source
from factory.sources.layout import RawLabels
from factory.storage import locate
START
source, folder = open_source(InputSettings(path=labels, images=images), ClassSettings()), locate(out)
split = source.reader.splits["train"]
for item in source.items.select(["source_id", "annotations", "width", "height"]).to_pylist():
    size = item["width"], item["height"]
    raw = RawLabels(b"", item["annotations"], size, (size,), Counter())
    parsed = split.parser.parse(raw, split.scene_ids)
    lines = (box_line(o.category_id, o.bbox, *size) for o in parsed.build(split.published_ids, ()).objects)
    (folder / f"{item['source_id'][:-4]}.txt").write_in_place("".join(lines).encode())
""",
    "supervision": """
import supervision
START
supervision.DetectionDataset.from_coco(images, labels).as_yolo(annotations_directory_path=out)
""",
    "datumaro": """
import datumaro
START
root = labels.rpartition("/annotations")[0]
datumaro.Dataset.import_from(root, "coco_instances").export(out, "yolo", save_media=False)
""",
}


def made(folder: Path, write: Callable[[Path, int], None], count: int) -> Path:
    if not folder.exists():
        write(folder, count)
    return folder


def time_reader(path: Path) -> str:
    start = time.perf_counter()
    source = open_source(InputSettings(path=str(path)), ClassSettings())
    listing, count = time.perf_counter() - start, len(source.items)
    items = source.items.slice(max(count - READ, 0)).to_pylist()
    start = time.perf_counter()
    for item in items:
        source.reader.read(item)
    listing, reading = 1e6 * listing / count, 1e6 * (time.perf_counter() - start) / len(items)
    return f"{source.format}, {count:,} images: {listing:.0f} µs each to list, {reading:.0f} to read"


def time_converter(python: str, code: str, source: Path, out: Path, count: int) -> float:
    """Processor seconds, without its imports."""
    shutil.rmtree(out, ignore_errors=True)
    script = f"import sys, time\nlabels, images, out = sys.argv[1:]\n{code}print(time.process_time() - start)"
    script = script.replace("START", "start = time.process_time()")
    paths = source / "annotations/instances_train.json", source / "images/train", out
    seconds = float(
        subprocess.check_output([python, "-c", script, *paths], stderr=subprocess.DEVNULL).split()[-1]
    )
    if sum(1 for _ in out.rglob("*.txt")) < count:
        raise SystemExit(f"{out} lacks label files")
    return seconds


def time_readers(folder: Path, releases: list[Path]) -> None:
    for write in layouts.LAYOUTS:
        for count in SIZES:
            show(time_reader(made(folder / f"{write.__name__}-{count}", write, count)))
    for release in releases:
        show(time_reader(release))

    whole = made(folder / "coco-whole", partial(layouts.coco, corners=30), 118_287)
    plan = timed("run", "rgb_to_thermal", f"source.path={whole}", f"output.path={folder}/none", "--dry-run")
    size = (whole / "instances_train.json").stat().st_size / 1e6
    show(
        f"118,287 images, {size:.0f} MB of JSON: planned in {plan.seconds:.0f} s and {plan.gigabytes:.2f} GB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", required=True, metavar="PYTHON")
    parser.add_argument("--only-convert", action="store_true")
    parser.add_argument("--release", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    folder = options.folder
    if not options.only_convert:
        time_readers(folder, options.release)
    for count in SIZES:
        source = made(folder / f"official-{count}", layouts.official_coco, count)
        rounds = 3 if count == SIZES[0] else 1
        for name, code in CONVERTERS.items():
            python = sys.executable if name == "factory" else options.peers
            times = (time_converter(python, code, source, folder / "converted", count) for _ in range(rounds))
            seconds = min(times)
            show(f"COCO to YOLO, {count:,} images, {name}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
