"""`factory predict`: a fitted detector's findings, as COCO results and overlays."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from factory.commands.result import Result
from factory.console import Console
from factory.errors import InputError, Reject
from factory.imaging import encode_png, to_8_bits
from factory.inputs import open_source
from factory.memory import without_collection
from factory.recipe import load_recipe
from factory.settings.presets import KINDS
from factory.settings.recipe import Recipe
from factory.sources.classes import name_key
from factory.sources.coco_file import CocoFile
from factory.sources.reader import Ready
from factory.storage import Location, locate
from factory.threads import local_device, torch_threads
from factory.weights import read_description
from factory.workspace import output_folder

Found = tuple[dict[str, Any], list[dict[str, Any]]]  # an image's entry, and its results


def predict(model: str, images: str, overrides: Sequence[str], console: Console) -> Result:
    if not (file := locate(model)).is_file() or "detector" not in (description := read_description(file)):
        raise InputError(
            f"{model} is not a detector's weights file; `factory evaluate` prints the path of one"
        )
    preset = description["detector"]["preset"]
    kind = [f"source.kind={name}" for name, source in KINDS.items() if preset in source.own_detectors]
    recipe = load_recipe(None, [*kind, f"source.path={images}", "output.path=predictions", *overrides])
    output = output_folder(recipe)
    source = open_source(recipe.source, recipe.classes, labelled=False)
    image_ids, class_ids = _own_ids(locate(images), recipe)

    with without_collection():
        from factory.detectors.files import load_detector
        from factory.detectors.results import coco_results, mask_results, overlay

    detector = load_detector(file).to(local_device(recipe.compute.device))
    if detector.settings.threshold and (threshold := recipe.detector.threshold):
        detector.settings = replace(detector.settings, threshold=threshold)
    ids = {c.id: class_ids.get(name_key(c.name)) if class_ids else c.id for c in detector.categories}
    listed: list[dict[str, Any]] = []
    results: list[dict[str, Any]] = []
    rejects: list[str] = []

    def look(ready: Ready, number: int) -> Found | str:
        """Writes the overlay. A reject gives its reason."""
        item, read = ready
        try:
            image = read().image
        except Reject as reject:
            return str(reject)
        name = item["source_id"] if len(source.reader.splits) == 1 else f"{item['split']}/{item['source_id']}"
        image_id, prediction = image_ids.get(name, number), detector.predict(image)
        picture = overlay(to_8_bits(image), prediction, detector.categories)
        (output / f"overlays/{name}.png").write(encode_png(picture))
        entry = {"id": image_id, "file_name": name, "width": image.shape[1], "height": image.shape[0]}
        return entry, coco_results(prediction, image_id, detector.categories)

    with console.progress("Predicting", len(source.items), "images") as show, torch_threads() as pool:
        show(0)
        for done, found in enumerate(
            pool.map(look, source.reader.ready(source.items), count(1), buffersize=16), 1
        ):
            if isinstance(found, str):
                rejects.append(found)
            else:
                listed.append(found[0])
                named = (entry | {"category_id": ids[entry["category_id"]]} for entry in found[1])
                results += [entry for entry in named if entry["category_id"] is not None]
            show(done)

    categories = [{"id": ids[c.id], "name": c.name} for c in detector.categories if ids[c.id] is not None]
    legend = {"info": {}, "images": listed, "categories": categories, "annotations": []}
    (output / "images.json").write(json.dumps(legend).encode())
    (output / "results.json").write(json.dumps(results).encode())
    (output / "masks.json").write(json.dumps(mask_results(results)).encode())
    counts = {
        "read": len(source.items),
        "written": len(listed),
        "rejected": len(rejects),
        "results": len(results),
    }
    data = {"status": "predicted", "results": output / "results.json", "masks": output / "masks.json"}
    data["overlays"] = output / "overlays"
    text = f"Wrote {len(results)} results for {len(listed)} images, and their overlays, to {output}"
    return Result(
        data | {"counts": counts, "rejects": rejects}, "\n".join([text, *(f"Rejected: {r}" for r in rejects)])
    )


def _own_ids(images: Location, recipe: Recipe) -> tuple[dict[str, Any], dict[str, Any]]:
    """A COCO file's image and category ids, by name, so that the results can be scored against it."""
    if not (images.is_file() and images.name.lower().endswith(".json")):
        return {}, {}
    coco = CocoFile(images)
    renames = {name_key(old): name_key(new) for old, new in recipe.classes.map.items()}
    names = {found.id: name_key(found.name) for found in coco.classes()}
    return coco.image_ids(), {renames.get(name, name): id for id, name in names.items()}
