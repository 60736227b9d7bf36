"""A run's progress as Ray's metrics, which Prometheus scrapes from every node."""

from ray.util.metrics import Counter

from factory.tally import Tally


class Metrics:
    def __init__(self, label: str) -> None:
        def counter(name: str, description: str, tag: str) -> Counter:
            return Counter(f"factory_{name}", description, ("work", tag)).set_default_tags({"work": label})

        self._images = counter("stage_images", "Images that have passed a stage.", "stage")
        self._seconds = counter("stage_seconds", "Worker time spent in a stage.", "stage")
        self._rejects = counter("rejects", "Source items that were rejected.", "reason")

    def add(self, tally: Tally) -> None:
        for counter, tag, amounts in (
            (self._images, "stage", tally.images),
            (self._seconds, "stage", tally.seconds),
            (self._rejects, "reason", tally.rejects),
        ):
            for name, amount in amounts.items():
                if amount > 0:
                    counter.inc(amount, {tag: name})
