"""What a step runs on. Imports no Ray."""

import math
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from factory.engine.sight import Sight


class Gpu(Enum):
    """When a step runs on GPUs."""

    NEVER = auto()
    ON_REQUEST = auto()  # most of its work is a CPU's, and a GPU's node may have few
    IF_PRESENT = auto()


@dataclass(frozen=True)
class Workers:
    """`count` are there now, with a CPU each. A pool may grow to `most` with the cluster."""

    count: int
    gpu: bool
    most: int | None = None
    sight: Sight = field(default_factory=Sight)
    wait_minutes: float = math.inf  # for a pool that has lost them all
    per_gpu: int = 1

    @property
    def device(self) -> str:
        return "cuda" if self.gpu else "cpu"

    @property
    def gpu_share(self) -> float:
        """Rounded down, since Ray rounds too, and would then find no room for the last worker."""
        return 1000 // self.per_gpu / 1000 if self.gpu else 0

    def thinned(self) -> Workers:
        """Half as many, on the same GPUs."""
        per_gpu = self.per_gpu // 2

        def fewer(count: int) -> int:
            return math.ceil(count * per_gpu / self.per_gpu)

        return replace(self, count=fewer(self.count), most=self.most and fewer(self.most), per_gpu=per_gpu)
