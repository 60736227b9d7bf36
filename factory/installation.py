"""What tells this installation from others."""

import hashlib
from functools import cache
from pathlib import Path

import cv2
import PIL


@cache
def code_version() -> str:
    """A hash of this package and its image decoders, any of which may be why an item was rejected."""
    hasher = hashlib.sha256(f"{cv2.__version__} {PIL.__version__}".encode())
    for file in sorted(Path(__file__).parent.rglob("*.py")):
        hasher.update(file.read_bytes())
    return hasher.hexdigest()[:12]
