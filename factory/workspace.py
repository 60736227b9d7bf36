"""Where a recipe's results go."""

from factory.errors import InputError
from factory.seeds import digest
from factory.settings.recipe import Recipe
from factory.storage import Location, locate

KEPT = "kept.json"  # in a fit's folder; it names the weights


def output_folder(recipe: Recipe) -> Location:
    if recipe.output.path is None:
        raise InputError("output.path is not set; add output.path=FOLDER")
    output = _apart_from_inputs(recipe, "output.path", locate(recipe.output.path))
    for key, path in {"work.path": work_folder(recipe), **input_paths(recipe)}.items():
        if output.holds(path):
            raise InputError(f"{key} ({path}) lies in output.path, which is for sharing; keep them apart")
    return output


def work_folder(recipe: Recipe) -> Location:
    if recipe.work.path is None and recipe.output.path is None:
        raise InputError("output.path is not set; add output.path=FOLDER, or work.path=FOLDER")
    if recipe.work.path:
        return _apart_from_inputs(recipe, "work.path", locate(recipe.work.path))
    if (output := locate(str(recipe.output.path))).parent == output:  # BUCKET.work may be a stranger's
        raise InputError(f"output.path: {output} has no room beside it; add a folder, or set work.path")
    return _apart_from_inputs(recipe, "work.path", locate(f"{output}.work"))


def user_marker(work: Location, output: Location) -> Location:
    """Says that the output's releases name models in the work folder, which several may share."""
    return work / f"outputs/{digest(str(output))}"


def input_paths(recipe: Recipe) -> dict[str, Location]:
    paths = {
        f"{role}.{name}": path
        for role, settings in recipe.inputs().items()
        for name, path in (("path", settings.path), ("images", settings.images))
    }
    paths |= {f"source.{key}": path for key, path in recipe.source.side_files().items()}
    paths["translator.weights"] = recipe.translator.weights
    paths["detector.backbone_weights"] = recipe.detector.backbone_weights
    return {key: locate(path) for key, path in paths.items() if path}


def _apart_from_inputs(recipe: Recipe, key: str, folder: Location) -> Location:
    if not folder.is_remote and folder.is_file():
        raise InputError(f"{key}: {folder} is a file; name a folder")
    for input_key, path in input_paths(recipe).items():
        if path.holds(folder):
            raise InputError(f"{key} ({folder}) lies in {input_key}, and would be read as input; move it")
    return folder
