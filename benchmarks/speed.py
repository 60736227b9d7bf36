"""One table of every recipe and command beside its baseline, and of the main path's work on one image.

All inputs are drawn, so it needs no data. It takes about 40 minutes and 5 GB of temporary files on two cores.
"""

import argparse
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from benchmarks import end_to_end, main_path
from benchmarks.timing import Row, duration, print_table
from factory.storage import locate

# The main path is last, as its one thread would be inherited by the programs of the others.
PARTS = end_to_end.PARTS | {"main_path": lambda bench: main_path.rows(bench.like, bench.small_only)}


def rows(parts: list[str], bench: end_to_end.Bench, failed: list[str]) -> Iterator[Row]:
    for name in filter(parts.__contains__, PARTS):
        start = time.perf_counter()
        try:
            yield from PARTS[name](bench)
        except Exception, SystemExit:
            traceback.print_exc()
            failed.append(name)
            yield Row(f"the rest of `{name}`", "**failed**")
        print(f"{name} took {duration(time.perf_counter() - start)}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    parser.add_argument("--peers", required=True, metavar="PYTHON", help="one with Datumaro and supervision")
    parser.add_argument("--images", help="a source with masks to take street frames from, instead of drawing")
    options = parser.parse_args()
    failed: list[str] = []
    with tempfile.TemporaryDirectory(prefix="factory-bench-") as folder:
        bench = end_to_end.Bench(Path(folder), options.peers, options.images, options.small)
        print_table(rows(options.only, bench, failed))
        locate(folder).delete()  # quicker than its own clean-up
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
