"""Saving the time that a process spends on tidying its memory."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def tidy_less() -> None:
    """For a whole process."""
    # glibc unmaps each large array that is freed, and faults its pages in again, until it has freed a larger.
    bytes(31 << 20)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    """It would go through all of torch's objects, for half a second."""
    if "triton" not in sys.modules:  # whose bindings would print what they take for leaks
        gc.freeze()


@contextmanager
def without_collection() -> Iterator[None]:
    """For listings and imports, whose many lasting objects the collector would visit again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
