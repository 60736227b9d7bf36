"""How a recipe key is declared."""

from dataclasses import field
from typing import Any


def key(default: Any, description: str, **limits: float) -> Any:
    """A dataclass field with its help text and pydantic's limits (`ge`, `gt`, `le`, `lt`).

    A callable default is a factory.
    """
    metadata = {"description": description, **limits}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)
