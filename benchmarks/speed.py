"""One table of every recipe and command beside its baseline, and of the main path's work on one image.

All inputs are drawn, so it needs no data. It takes about 20 minutes and 5 GB of temporary files on two cores.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import main_path
from benchmarks.end_to_end import PARTS, Bench
from benchmarks.timing import Row, print_table

MAIN_PATH = "main_path"


def rows(parts: list[str], peers: str, images: str | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="factory-bench-") as folder:
        bench = Bench(Path(folder), peers, images)
        for name in filter(parts.__contains__, PARTS):
            yield from PARTS[name](bench)
    if MAIN_PATH in parts:  # last, as its one thread would be inherited by the programs above
        yield from main_path.rows(images)


def main() -> None:
    names = [*PARTS, MAIN_PATH]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--peers", required=True, metavar="PYTHON", help="one with Datumaro and supervision")
    parser.add_argument("--images", help="a source with masks to take street frames from, instead of drawing")
    options = parser.parse_args()
    print_table(rows(options.only, options.peers, options.images))


if __name__ == "__main__":
    main()
