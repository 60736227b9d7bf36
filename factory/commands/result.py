"""What a command hands back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Result:
    data: dict[str, Any]  # printed with --json
    text: str  # printed otherwise
    exit_status: int = 0


def columns(rows: Iterable[Sequence[object]]) -> str:
    """Rows as indented, aligned text."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)
