"""What tells this installation from others, and what it lacks."""

import hashlib
from functools import cache
from importlib.util import find_spec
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


def require_extra(extra: str, *libraries: str) -> None:
    """The command names the libraries, which is right wherever this package came from."""
    if missing := [name for name in libraries if find_spec(name) is None]:
        raise InputError(
            f"this needs the `{extra}` extra; on every node, run: pip install {' '.join(missing)}"
        )
