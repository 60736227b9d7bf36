"""What tells this installation from others, and what it lacks."""

import hashlib
import shlex
from functools import cache
from importlib.metadata import requires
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


def require_extra(extra: str, *modules: str) -> None:
    """The command names the libraries, which is right wherever this package came from."""
    if missing := [module for module in modules if find_spec(module) is None]:
        lines = (line.partition(";") for line in requires("dataset-factory") or ())
        command = ["pip", "install", *(name.strip() for name, _, when in lines if f'"{extra}"' in when)]
        raise InputError(f"this needs {missing[0]}, of the `{extra}` extra; run: {shlex.join(command)}")
