"""`factory demo`: the whole job on drawn scenes, with no files or downloads."""

from collections.abc import Sequence
from itertools import islice

import cv2
import numpy as np

from factory.commands.result import Result
from factory.commands.run import run
from factory.console import Console
from factory.imaging import decode_image, encode_png
from factory.release.manifest import Release, open_release
from factory.release.shards import read_rows
from factory.scenes import write_scenes
from factory.storage import Location, locate

SCENES = 32
SHOWN = 3


def demo(folder: str, overrides: Sequence[str], console: Console) -> Result:
    root = locate(folder)
    source, target, picture = root / "demo_rgb", root / "demo_thermal", root / "demo.png"
    if not (target / f"masks/{SCENES - 1:04d}.png").is_file():
        write_scenes(source, SCENES, seed=0)
        write_scenes(target, SCENES, seed=1, thermal=True)
    keys = [
        f"source.path={source}",
        f"target.path={target / 'images'}",
        f"output.path={root / 'demo_output'}",
    ]
    result = run("rgb_to_thermal", [*keys, "translator.steps=40", *overrides], console)
    picture.write(encode_png(_grid(source, open_release(result.data["release"]))))
    text = (
        f"{result.text}\n\nLook at {picture}: each row is a drawn scene and its thermal variants.\n"
        "The release's README.md says how to read it. Drawn scenes show the mechanics, not the quality."
    )
    return Result(result.data | {"picture": picture}, text, result.exit_status)


def _grid(source: Location, release: Release) -> np.ndarray:
    strips: dict[str, list[np.ndarray]] = {}
    for row in read_rows(release.folder / release.manifest.shards[0].path):
        original = decode_image((source / f"images/{row['source_id']}").read())
        variant = cv2.resize(decode_image(row["image"]["bytes"]), original.shape[1::-1])
        strips.setdefault(row["source_id"], [original]).append(np.dstack([variant] * 3))
    return np.vstack([np.hstack(strip) for strip in islice(strips.values(), SHOWN)])
