"""What a user should hear about class names before a long run begins."""

from collections.abc import Iterable, Iterator

from factory.inputs import Source
from factory.settings.recipe import Recipe
from factory.sources.classes import name_key
from factory.thermal.materials import material_of

SHOWN = 12


def class_notices(recipe: Recipe, source: Source, other_names: Iterable[str]) -> Iterator[str]:
    """`other_names` are the classes of the real frames, as their files spell them."""
    listed = {name_key(name) for name in (*source.listed_names, *other_names)}
    if unused := [name for name in recipe.classes.map if name_key(name) not in listed]:
        yield f"classes.map: no input has a class named {', '.join(unused)}."
    unknown = [category.name for category in source.categories if material_of(category.name) is None]
    if unknown and recipe.translator.preset == "fast" and not recipe.plugins.translator:
        names = ", ".join(unknown[:SHOWN]) + (f" and {len(unknown) - SHOWN} more" if unknown[SHOWN:] else "")
        yield (
            f"The thermal prior does not know {names}, and paints them near ambient heat. "
            "If one is a person, animal or vehicle, name it so with classes.map."
        )
