"""Counting how often Ray Data repeats a task whose worker died.

By default it has no limit, so a unit that crashes its process would loop for ever, and Ray 2.64 drops the
options that set one.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ray.experimental.internal_kv import _internal_kv_del, _internal_kv_get, _internal_kv_put


@dataclass(frozen=True)
class Attempts:
    """They are counted in the cluster's own store, which outlives any worker."""

    prefix: str

    def begin(self, number: int) -> int:
        """Returns how many workers have died of this task, or with it."""
        key = f"{self.prefix}/{number}"
        deaths = int(_internal_kv_get(key) or 0)
        _internal_kv_put(key, str(deaths + 1))
        return deaths


@contextmanager
def counted_attempts() -> Iterator[Attempts]:
    attempts = Attempts(f"factory/attempts/{uuid.uuid4().hex}")
    try:
        yield attempts
    finally:
        _internal_kv_del(attempts.prefix, del_by_prefix=True)
