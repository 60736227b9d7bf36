"""Going through a release's shards on this machine's cores, for commands that start no Ray."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

from factory.exports.base import Part, parts_of
from factory.release.manifest import Release
from factory.threads import usable_cores

ROWS_WORTH_PROCESSES = 5000


def each_part[Result](work: Callable[[Part], Result], release: Release) -> Iterator[Result]:
    is_large = release.manifest.counts.rows > ROWS_WORTH_PROCESSES
    with (
        ProcessPoolExecutor(usable_cores(), get_context("spawn"))
        if is_large
        else ThreadPoolExecutor(4) as pool
    ):
        yield from pool.map(work, parts_of(release))
