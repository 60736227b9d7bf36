"""The keys of a settings class, by dotted name."""

from collections.abc import Iterator
from dataclasses import Field, fields, is_dataclass
from typing import Any


def leaves(section: type, prefix: str = "") -> Iterator[tuple[str, Field[Any]]]:
    for field in fields(section):
        if isinstance(field.type, type) and is_dataclass(field.type):
            yield from leaves(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field
