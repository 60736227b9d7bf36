"""The named cases of a search, each a recipe of its own."""

from factory.errors import InputError
from factory.recipe import build_recipe, resolved
from factory.settings.recipe import Recipe

CASE = "case"  # the one key of such a search's points
# All cases share the frames, so nothing that decides those may differ.
VARIED = ("seed", "translator", "styles", "select", "sensor", "detector")


def case_recipes(recipe: Recipe) -> dict[str, Recipe]:
    cases = {}
    for name, keys in recipe.tune.cases.items():
        if fixed := [
            key for key in keys if key.partition(".")[0] not in VARIED or key == "translator.weights"
        ]:
            raise InputError(f"tune.cases.{name}: `{fixed[0]}` cannot differ; cases vary {', '.join(VARIED)}")
        try:
            cases[name] = build_recipe(resolved(recipe), [f"{key}={value}" for key, value in keys.items()])
        except InputError as error:
            raise InputError(f"tune.cases.{name}: {error}") from None
    return cases
