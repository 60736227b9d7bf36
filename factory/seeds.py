"""Stable hashes, and the randomness that derives from them."""

import dataclasses
import hashlib
import json
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """A hash of JSON values and dataclasses that is the same on every machine."""
    text = json.dumps(parts, sort_keys=True, default=dataclasses.asdict)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def generator(*parts: Any) -> np.random.Generator:
    """Randomness that depends on `parts` alone, never on workers, batches or restarts."""
    return np.random.default_rng(int(digest(*parts), 16))


def evenly(length: int, count: int) -> list[int]:
    """At most `count` places in a sequence, evenly spaced from first to last. It needs no seed."""
    return np.linspace(0, length - 1, min(count, length)).astype(int).tolist()
