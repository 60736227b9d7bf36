"""What a command hands back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from factory.release.scores import score_table


@dataclass(frozen=True)
class Result:
    data: dict[str, Any]  # printed with --json
    text: str  # printed otherwise
    exit_status: int = 0


def columns(rows: Iterable[Sequence[object]]) -> str:
    """Rows as indented, aligned text."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(("  " + "  ".join(map(str.ljust, row, widths, strict=False))).rstrip() for row in cells)


def losses_text(lost: Mapping[str, Mapping[str, int]]) -> list[str]:
    listed = {name: [f"{count} {what}" for what, count in counts.items()] for name, counts in lost.items()}
    return [
        f"`{name}` cannot hold {', '.join(kinds).replace('_', ' ')}"
        for name, kinds in listed.items()
        if kinds
    ]


def scores_text(scores: Mapping[str, Any]) -> str:
    return "\n\n".join(columns(score_table(role, entry)) for role, entry in scores.items())
