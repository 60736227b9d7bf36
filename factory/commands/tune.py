"""`factory tune`: search the translator's settings, and write the best as a recipe."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace

import yaml

from factory import versions
from factory.commands.result import Result, columns
from factory.console import Console
from factory.engine.session import Gpu, open_session
from factory.errors import FactoryError, InputError
from factory.pipeline.assembly import resolved
from factory.pipeline.evaluating import Evaluation
from factory.pipeline.fitting import find_translator
from factory.pipeline.inputs import open_inputs, training_frames
from factory.plugins import read_stages
from factory.recipe import load_recipe
from factory.seeds import digest
from factory.settings.data import InputSettings
from factory.settings.detector import resolve
from factory.settings.recipe import Recipe
from factory.tuning.record import Record, Try
from factory.tuning.space import moved_to, search_space, value_at
from factory.tuning.trial import Trial
from factory.workspace import work_folder


def tune(recipe: str, overrides: Sequence[str], console: Console, dry_run: bool = False) -> Result:
    settings = load_recipe(recipe, overrides)
    if settings.translator.weights:
        raise InputError("a search fits its own translators; remove translator.weights")
    if settings.plugins.translator:
        raise InputError("plugins.translator has no settings to search; remove it")
    if not (settings.validation.path or settings.target.path):
        raise InputError("a search needs real frames to aim at; set validation.path, or else target.path")
    work = work_folder(settings)
    source, target = open_inputs(settings, None)
    find_translator(settings, source, target, work)  # refuses a preset that lacks its target
    space = search_space(settings, fits=target is not None)
    evaluation = validation = None
    if settings.validation.path:
        without_test = replace(settings, test=InputSettings(), real=InputSettings())
        evaluation = Evaluation(without_test, source.categories, source.kinds, source, work)
        validation = evaluation.held_out["validation"], resolve(settings.detector, evaluation.kinds)
    objective = "validation score" if validation else "distance to target"
    if dry_run:
        ranges = {key: [bounds.low, bounds.high] for key, bounds in space.items()}
        text = f"Would make {settings.tune.trials} trials, judged by the {objective}, of\n"
        return Result(
            {"status": "planned", "objective": objective, "space": ranges}, text + columns(ranges.items())
        )

    frames, fingerprints = training_frames(settings, source, target)
    trial = Trial(
        settings,
        frames["source"],
        frames.get("target"),
        source.categories,
        validation,
        read_stages(settings.plugins),
    )
    data = list(fingerprints.values()), validation and validation[0].key
    start = {key: value_at(settings, key) for key in space}
    with open_session(settings, console, work) as session:
        record = Record(work / f"searches/{digest(_searched(settings), source.reader.fingerprint, data)}")
        if evaluation:
            evaluation.refuse_leaks(session, target)
        if len(record.tries) < settings.tune.trials:
            workers = session.workers(Gpu.IF_PRESENT)
            from factory.engine.tune import search

            with console.progress("Searching", settings.tune.trials, "trials") as show:
                search(trial, space, start, record, workers, show, session)
        best = record.best()
        if best is None:
            raise FactoryError(f"every trial failed; the logs in {work / 'logs'} say why")
        file = work / "tuned.yaml"
        file.write(yaml.safe_dump(resolved(moved_to(settings, best.point)), sort_keys=False).encode())

    def figure(entry: Try | None) -> float | None:
        return None if entry is None or entry.objective is None else round(abs(entry.objective), 3)

    trials = [asdict(entry) | {"objective": figure(entry)} for entry in record.tries]
    scores = {"start": figure(record.at(start)), "best": figure(best)}
    table = [("", "start", "best"), (objective, *scores.values())]
    table += [(key, f"{start[key]:.4g}", f"{best.point[key]:.4g}") for key in space]
    result = {"status": "tuned", "recipe": file, "objective": objective, **scores, "settings": best.point}
    return Result(
        result | {"trials": trials}, f"{columns(table)}\nNext: factory run {shlex.quote(str(file))}"
    )


def _searched(recipe: Recipe) -> list[object]:
    """All that a trial's result depends on, besides the data. More trials continue the same search."""
    sections = "seed", "geometry", "translator", "styles", "select", "sensor", "detector"
    return [
        (versions.ROWS, versions.FITS, versions.DETECTORS),
        *(getattr(recipe, name) for name in sections),
        [stage.hash for stage in read_stages(recipe.plugins)],
        recipe.evaluation.seeds,
        recipe.tune.sample,
        recipe.tune.space,
    ]
