"""`factory preview`: a dozen results, without Ray and without fitting anything."""

import math
import time
from collections.abc import Sequence

import msgspec
import numpy as np

from factory.commands.result import Result
from factory.console import Console
from factory.errors import InputError, Reject
from factory.inputs.roles import open_inputs
from factory.pipeline.fitting import Model, find_translator
from factory.pipeline.generation import translation
from factory.pipeline.notices import class_notices
from factory.recipe import load_recipe
from factory.release.manifest import latest_release
from factory.report.page import preview_page
from factory.report.pictures import Example, contact_sheet
from factory.storage import locate
from factory.units.plan import identify
from factory.units.worker import EXAMPLE
from factory.workspace import output_folder, work_folder

SHOWN, TRIED = 12, 200
SECONDS = 12.0


def preview(recipe: str, overrides: Sequence[str], console: Console) -> Result:
    settings = load_recipe(recipe, overrides)
    has_home = settings.output.path or settings.work.path
    work = work_folder(settings) if has_home else locate("preview")
    latest = latest_release(output_folder(settings)) if settings.output.path else None
    source, target = open_inputs(settings, latest)
    remarks = list(class_notices(settings, source, ()))
    if (model := find_translator(settings, source, target, work).ready()) is None:
        if settings.translator.needs_fit:
            raise InputError(
                f"`{settings.translator.preset}` shows nothing before its fit; run `factory train`"
            )
        model = Model(settings.translator)
        remarks.append("The translator is not yet fitted; after `factory train` it will be.")

    chosen = np.random.default_rng(settings.seed).choice(
        len(source.items), min(TRIED, len(source.items)), False
    )
    items = identify(source.items.take(chosen), "source")
    make, examples = translation(settings, source, items, model, shown=TRIED).maker("cpu"), []
    deadline = math.inf
    for item in items.to_pylist():
        try:
            examples.append(msgspec.msgpack.decode(make(item)[1][0][EXAMPLE], type=Example))
        except Reject as reject:
            remarks += [f"Rejected: {reject}"] * (len(remarks) < SHOWN)
        if len(examples) == SHOWN or time.monotonic() > deadline:
            break
        if examples:  # the first one also waits for the model, or for a mesh
            deadline = min(deadline, time.monotonic() + SECONDS)
    if not examples:
        raise InputError(f"none of {len(items)} images can be used. {remarks[-1]}")

    page, picture = work / "preview.html", work / "preview.png"
    page.write(preview_page(examples, source.categories, remarks))
    picture.write(contact_sheet(examples))
    data = {
        "status": "previewed",
        "page": page,
        "picture": picture,
        "images": len(examples),
        "remarks": remarks,
    }
    shown = f"{len(examples)} result{'s' * (len(examples) > 1)}"
    return Result(data, "\n".join([*remarks, f"See {page} and {picture} for {shown}"]))
