"""How much each stage has done, and how long that took."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Tally:
    """`done` counts the items that are finished. A stage's seconds add up over workers."""

    done: int = 0
    images: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=dict)
    rejects: Counter[str] = field(default_factory=Counter)
    lost: Counter[tuple[str, str]] = field(default_factory=Counter)  # by export, and by what it cannot hold

    def count(self, stage: str, images: int, since: float) -> float:
        """Credit a stage with the time since `since`, and return the present, at which the next begins."""
        now = time.perf_counter()
        self.images[stage] += images
        self.seconds[stage] = self.seconds.get(stage, 0.0) + now - since
        return now

    @contextmanager
    def timing(self, stage: str, images: int = 0) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.count(stage, images, start)

    def add(self, other: Tally) -> None:
        self.done += other.done
        self.images.update(other.images)
        self.rejects.update(other.rejects)
        self.lost.update(other.lost)
        for stage, seconds in other.seconds.items():
            self.seconds[stage] = self.seconds.get(stage, 0.0) + seconds

    def throughput(self) -> dict[str, dict[str, float]]:
        return {
            stage: {
                "images": self.images[stage],
                "seconds": round(seconds, 3),
                "images_per_second": round(self.images[stage] / max(seconds, 1e-6), 1),
            }
            for stage, seconds in self.seconds.items()
        }
