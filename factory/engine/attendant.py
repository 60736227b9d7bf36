"""What a worker does with a unit of work, as Ray's actor or as a child process. Imports no Ray."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from factory.engine.failures import check_deaths, explain
from factory.engine.sight import Sight
from factory.isolation import set_wary


@dataclass
class Attendant:
    build: Callable[[], Callable[[Any], Any]]
    sight: Sight = field(default_factory=Sight)
    _work: Callable[[Any], Any] | None = None

    def __call__(self, unit: Any, deaths: int) -> Any:
        """The result, or else a FactoryError. `deaths` counts the workers that have died of this unit."""
        try:
            check_deaths(deaths)
            set_wary(deaths > 0)
            if self._work is None:  # not in an actor's constructor, whose errors reach the driver as text
                self.sight.check()
                self._work = self.build()
            return self._work(unit)
        except Exception as error:
            traceback.print_exc()
            return explain(error)
