"""Shaded views of Delft against raw ones and real frames. It takes a split, and then any recipe keys."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import timed


def main(split: str = "test", *keys: str) -> None:
    data = Path(os.environ["FACTORY_TEST_DATA"])
    real = data / "drone_thermal"
    common = f"source.path={data / 'meshes/delft'}", *keys
    with tempfile.TemporaryDirectory() as work:
        # The control is the raw renders, so their own release needs no detector.
        own = {
            "shaded": (
                f"target.path={real / 'train/images'}",
                f"test.path={real / split}",
                f"real.path={real / 'train'}",
            ),
            "raw": ("translator.preset=gray",),
        }
        for name, further in own.items():
            run = timed("run", "mesh_to_infrared", *common, *further, f"output.path={work}/{name}")
            print(f"{name}, {run.seconds:.0f} s:", run.result["scores"])
        sets = f"{work}/shaded", real / split / "images", "--beside", f"{work}/raw"
        print(timed("realism", *sets, "--page", f"{work}/realism.html").result)


if __name__ == "__main__":
    main(*sys.argv[1:])
