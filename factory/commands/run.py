"""`factory run`: fit what is missing, generate, publish."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import yaml

from factory.commands.result import Result
from factory.console import Console
from factory.engine.session import Session
from factory.pipeline.assembly import Draft, draft_release, resolved
from factory.pipeline.fitting import Fitting, Model
from factory.pipeline.generation import Generation, translation
from factory.pipeline.inputs import open_inputs
from factory.recipe import load_recipe
from factory.release.coco import CocoExport
from factory.release.index import Index
from factory.release.manifest import Manifest, Release, latest_release
from factory.release.publish import Publisher
from factory.settings.recipe import Recipe
from factory.sources import Source
from factory.storage import Location
from factory.workspace import output_folder, work_folder


def run(recipe: str, overrides: Sequence[str], console: Console, dry_run: bool = False) -> Result:
    settings = load_recipe(recipe, overrides)
    output, work = output_folder(settings), work_folder(settings)
    latest = latest_release(output)
    source, target = open_inputs(settings, latest)
    fitting = Fitting(settings, source, target, work)
    if dry_run:
        model = fitting.model
        units = model and _generation(settings, source, model, work, latest).plan()[1]
        due = len(source.items) if units is None else sum(len(unit.items) for unit in units)
        return plan_result(settings, source, fit=model is None, generate=due)

    with output.claim(), work.claim(), Session(settings.compute, work, console) as session:
        publisher = Publisher(output, latest)
        model = fitting.ensure(session)
        generation = _generation(settings, source, model, work, latest)
        outcomes = generation.run(session, "Generating")
        stored = generation.stored_shards()
        draft = draft_release(settings, source, model, outcomes, stored, latest)
        if latest and latest.manifest.content == draft.manifest.content and latest.is_whole():
            status, release = "current", latest
        else:
            status, release = "published", publisher.publish(draft.manifest, partial(_fill, draft, session))
        generation.tidy(outcomes, release)
    return _result(status, release, draft.manifest, model)


def plan_result(recipe: Recipe, source: Source, *, fit: bool, generate: int) -> Result:
    plan = {"sources": len(source.items), "format": source.format, "fit": fit, "generate": generate}
    text = (
        f"{yaml.safe_dump(resolved(recipe), sort_keys=False, allow_unicode=True)}\n"
        f"The source is in the {source.format} layout, with {len(source.items)} items.\n"
        f"Would {'fit the' if fit else 'fit no'} translator, and work on {generate} of the items."
    )
    return Result({"status": "planned", "recipe": resolved(recipe), "plan": plan}, text)


def _generation(
    recipe: Recipe, source: Source, model: Model, work: Location, latest: Release | None
) -> Generation:
    index = Index(work / "rows/source")
    return Generation(translation(recipe, source, model), index, latest, recipe.output.shard_images)


def _fill(draft: Draft, session: Session, release: Release) -> None:
    draft.write_data(release.folder)
    if "coco" in release.manifest.recipe["output"]["formats"]:
        export = CocoExport(release.folder, release.manifest)
        session.map("Writing COCO", lambda device: export.write, export.parts(), release.manifest.counts.rows)
        export.merge()


def _result(status: str, release: Release, run: Manifest, model: Model) -> Result:
    counts = run.counts
    lines = [
        f"{'Published' if status == 'published' else 'Already current:'} {release.folder}",
        f"{counts.rows} rows from {counts.written} of {counts.read} source items ({counts.reused} reused)",
    ]
    if counts.rejected:
        reasons = ", ".join(f"{count} {reason}" for reason, count in run.rejects.items())
        lines.append(f"Rejected: {reasons}; see {release.folder / 'rejects.parquet'}")
    if model.weights:
        lines.append(f"Translator: {model.weights}")
    data = {
        "status": status,
        "release": release.folder,
        "counts": asdict(counts),
        "scores": {},
        "translator": model.weights,
    }
    return Result(data, "\n".join(lines))
