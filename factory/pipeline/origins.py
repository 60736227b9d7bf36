"""The recipe that a release was made with, and the folders that it belongs to now."""

from collections.abc import Sequence
from typing import Any

from factory.recipe import build_recipe
from factory.release.manifest import Release
from factory.settings.recipe import Recipe
from factory.storage import locate
from factory.workspace import work_folder


def own_sections(release: Release) -> dict[str, Any]:
    """Its recipe, less what is wrong on another machine. A copy's folders are not the original's."""
    recipe = release.manifest.recipe
    sections = {name: value for name, value in recipe.items() if name not in ("translator", "compute")}
    made_with = build_recipe({name: sections[name] for name in ("output", "work")})
    if not any(
        home.holds(release.folder) for home in (locate(recipe["output"]["path"]), work_folder(made_with))
    ):
        output = release.output if release.folder.parent.name == "releases" else release.folder
        sections |= {"output": sections["output"] | {"path": str(output)}, "work": {}}
    return sections


def own_folders(release: Release, overrides: Sequence[str] = ()) -> Recipe:
    """A recipe with only its `output` and `work`."""
    sections = own_sections(release)
    return build_recipe({name: sections[name] for name in ("output", "work")}, overrides)
