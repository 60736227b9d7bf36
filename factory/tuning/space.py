"""The keys that a search may change, and their ranges."""

import difflib
import math
import operator
from collections.abc import Mapping
from dataclasses import Field, dataclass, replace
from functools import reduce
from typing import Any, get_args

from factory.errors import InputError
from factory.settings.recipe import Recipe
from factory.settings.schema import leaves

Point = Mapping[str, float]
REACH = 3.0  # a default range runs from the preset's value divided by this to it multiplied


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    whole: bool

    @property
    def logarithmic(self) -> bool:
        return self.low > 0


def search_space(recipe: Recipe, *, fits: bool) -> dict[str, Range]:
    """`tune.space`, or else the preset's real-valued keys; widened to hold the recipe's values."""
    keys = (
        leaf
        for name in ("translator", "detector")
        for leaf in leaves(type(getattr(recipe, name)), f"{name}.")
    )
    numbers = {
        key: field
        for key, field in keys
        if {field.type, *get_args(field.type)} & {int, float}
        and isinstance(value_at(recipe, key), int | float)
    }
    bounds = dict(recipe.tune.space) or {
        key: (round(default / REACH, 12), min(round(default * REACH, 12), field.metadata.get("le", math.inf)))
        for key, field in numbers.items()
        if isinstance(default := field.default, float) and default > 0 and _is_searched(key, recipe, fits)
    }
    if not bounds:
        raise InputError(
            f"`{recipe.translator.preset}` has nothing to tune; choose another translator.preset"
        )
    space = {}
    for key, (low, high) in bounds.items():
        if key not in numbers:
            nearest = "".join(f"; did you mean `{k}`?" for k in difflib.get_close_matches(key, numbers, 1, 0))
            owners = f"`{recipe.translator.preset}` or the detector"
            raise InputError(f"tune.space: `{key}` is no numeric key of {owners}{nearest}")
        if not (low < high and _allows(numbers[key], low) and _allows(numbers[key], high)):
            raise InputError(
                f"tune.space: [{low}, {high}] is not a rising range of values that `{key}` allows"
            )
        start = value_at(recipe, key)
        space[key] = Range(
            min(low, start), max(high, start), int in (numbers[key].type, *get_args(numbers[key].type))
        )
    return space


def _allows(field: Field[Any], value: float) -> bool:
    limits = field.metadata.keys() & {"ge", "gt", "le", "lt"}
    return all(getattr(operator, name)(value, field.metadata[name]) for name in limits)


def _is_searched(key: str, recipe: Recipe, fits: bool) -> bool:
    section, _, name = key.partition(".")
    is_own = section == "translator" and name not in recipe.translator.idle_keys()
    return is_own and (fits or not (".loss." in key or key.endswith("rate")))


def value_at(recipe: Recipe, key: str) -> Any:
    return reduce(getattr, key.split("."), recipe)


def moved_to[Settings](settings: Settings, point: Point) -> Settings:
    """A copy with these dotted keys set."""
    copy: Any = settings
    for key, value in point.items():
        name, _, rest = key.partition(".")
        copy = replace(copy, **{name: moved_to(getattr(copy, name), {rest: value}) if rest else value})
    return copy
