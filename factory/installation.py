"""What tells this installation from others, and what it lacks."""

import hashlib
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import requires
from pathlib import Path

import cv2
import PIL

from factory.errors import InputError


@cache
def code_version() -> str:
    """A hash of this package and its image decoders, any of which may be why an item was rejected."""
    hasher = hashlib.sha256(f"{cv2.__version__} {PIL.__version__}".encode())
    for file in sorted(Path(__file__).parent.rglob("*.py")):
        hasher.update(file.read_bytes())
    return hasher.hexdigest()[:12]


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Around the import of code whose libraries only some recipes need."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name}, which is in the `{extra}` extra; install it with: {_command(extra)}"
        ) from None


def _command(extra: str) -> str:
    """Names the libraries, which is right wherever this package came from."""
    wanted = (line.partition(";") for line in requires("dataset-factory") or ())
    return shlex.join(["pip", "install", *(name.strip() for name, _, when in wanted if f'"{extra}"' in when)])
