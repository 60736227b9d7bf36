"""The finished tries of a search, from which it resumes."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from factory.storage import Location


@dataclass(frozen=True)
class Try:
    """`objective` is that of its last round, and None if it failed."""

    point: dict[str, Any]
    rounds: int
    objective: float | None
    measures: dict[str, float] = field(default_factory=dict)


class Record:
    def __init__(self, folder: Location) -> None:
        self.folder = folder
        self.file = folder / "trials.json"
        self.tries = [Try(**entry) for entry in json.loads(self.file.read())] if self.file.is_file() else []

    def add(self, finished: Try) -> None:
        self.tries.append(finished)
        self.file.write(json.dumps([asdict(entry) for entry in self.tries], indent=1).encode())

    def at(self, point: dict[str, Any]) -> Try | None:
        return next((entry for entry in self.tries if entry.point == point), None)

    def best(self) -> Try | None:
        """Of those that ran longest, since an early round's figure is a different measure."""
        scored = [entry for entry in self.tries if entry.objective is not None]
        return max(scored, key=lambda entry: (entry.rounds, entry.objective), default=None)
