"""A fit's loss curves. The file also tells the driver how far the fit has come."""

import json
from typing import Any

from factory.storage import Location

MAX_POINTS = 1000
SNAPSHOTS = "snapshots"  # the folder beside the curves


class History:
    def __init__(self, folder: Location) -> None:
        self.file = folder / "losses.json"

    def points(self) -> list[dict[str, Any]]:
        return json.loads(self.file.read()) if self.file.is_file() else []

    def step(self) -> int:
        points = self.points()
        return int(points[-1]["step"]) if points else 0

    def add(self, step: int, losses: dict[str, float]) -> None:
        # A resumed fit repeats the steps since its checkpoint.
        points = [point for point in self.points() if point["step"] < step]
        if len(points) >= MAX_POINTS:
            gaps = [after["step"] - before["step"] for before, after in zip(points, points[2:], strict=False)]
            del points[1 + gaps.index(min(gaps))]
        self.file.write(json.dumps([*points, {"step": step, **losses}]).encode())
