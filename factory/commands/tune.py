"""`factory tune`: search a recipe's settings, or try its named cases, and write the best as a recipe."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import yaml

from factory import versions
from factory.commands.result import Result, columns
from factory.console import Console
from factory.engine.session import open_session
from factory.engine.workers import Gpu
from factory.errors import FactoryError, InputError
from factory.inputs.roles import open_inputs, some_frames, training_frames
from factory.installation import require_extra
from factory.pipeline.evaluating import Evaluation
from factory.pipeline.fitting import find_translator
from factory.plugins import read_stages, read_translator
from factory.recipe import load_recipe, resolved
from factory.seeds import digest
from factory.settings.data import InputSettings
from factory.settings.detector import resolve
from factory.settings.recipe import Recipe
from factory.settings.translator import OwnSettings
from factory.sources.frames import Frames
from factory.tuning.cases import CASE, case_recipes
from factory.tuning.record import Record, Try
from factory.tuning.space import search_space, value_at
from factory.tuning.trial import Trial
from factory.workspace import work_folder


def tune(recipe: str, overrides: Sequence[str], console: Console, dry_run: bool = False) -> Result:
    settings = load_recipe(recipe, overrides)
    _check(settings)
    work, cases = work_folder(settings), case_recipes(settings)
    source, target = open_inputs(settings, None)
    for each in (settings, *cases.values()):
        find_translator(each, source, target, work)  # refuses a preset that lacks its target
    evaluation = validation = None
    if settings.validation.path:
        without_test = replace(settings, test=InputSettings(), real=InputSettings())
        evaluation = Evaluation(without_test, source.categories, source.kinds, source, work)
        validation = evaluation.held_out["validation"], evaluation.kinds
        if any(key.startswith("detector.") for key in settings.tune.space):  # its start has to be a number
            settings = replace(settings, detector=resolve(settings.detector, evaluation.kinds))
    fits = settings.translator.learns(has_target=target is not None)
    space = {} if cases else search_space(settings, fits=fits)
    objective = "validation score" if validation else "distance to target"
    wanted = settings.tune.wanted
    if dry_run:
        ranges = {key: [bounds.low, bounds.high] for key, bounds in space.items()}
        text = f"Would make {wanted} trials, judged by the {objective}, of\n"
        plan = {"status": "planned", "objective": objective, "space": ranges, "cases": settings.tune.cases}
        spans = {key: f"{low:.4g} to {high:.4g}" for key, (low, high) in ranges.items()}
        return Result(plan, text + columns((spans or settings.tune.cases).items()))

    frames, fingerprints = training_frames(settings, source, target)
    trial = Trial(
        settings,
        frames["source"],
        frames.get("target"),
        source.categories,
        validation,
        read_stages(settings.plugins),
        cases,
        _compared_with(settings),
        read_translator(settings),
    )
    compared = trial.compared_with and trial.compared_with.stamps
    data = list(fingerprints.values()), validation and validation[0].key, compared
    start = {key: value_at(settings, key) for key in space}
    with open_session(settings, console, work) as session:
        record = Record(work / f"searches/{digest(_searched(trial), source.reader.fingerprint, data)}")
        if evaluation:
            evaluation.refuse_leaks(session, target)
        if len(record.tries) < wanted:
            workers = session.workers(Gpu.IF_PRESENT, tasks=wanted - len(record.tries))
            from factory.engine.tune import search

            with console.progress("Searching", wanted, "trials") as show:
                search(trial, space, start, record, workers, show, session)
        best = record.best()
        if best is None:
            raise FactoryError(f"every trial failed; the logs in {work / 'logs'} say why")
        file = work / "tuned.yaml"
        file.write(yaml.safe_dump(resolved(trial.recipe_at(best.point)), sort_keys=False).encode())

    trials = [asdict(entry) | {"objective": _figure(entry)} for entry in record.tries]
    scores = {"start": _figure(record.at(start)), "best": _figure(best)}
    table = _case_table(cases, record, objective) if cases else [("", *scores), (objective, *scores.values())]
    table += [(key, f"{start[key]:.4g}", f"{best.point[key]:.4g}") for key in space]
    result = {"status": "tuned", "recipe": file, "objective": objective, **scores, "settings": best.point}
    lines = [columns(table), f"Next: factory run {shlex.quote(str(file))}"]
    if trial.compared_with:
        result["extractor"] = settings.realism.extractor
        lines.insert(1, f"FID and KID are on features of {settings.realism.extractor}.")
    return Result(result | {"trials": trials}, "\n".join(lines))


def _check(recipe: Recipe) -> None:
    if recipe.translator.weights:
        raise InputError("a search fits its own translators; remove translator.weights")
    if recipe.plugins.translator and not isinstance(recipe.translator, OwnSettings):
        raise InputError("plugins.translator has no settings to search; remove it")
    if not (recipe.validation.path or recipe.target.path):
        raise InputError("a search needs real frames to aim at; set validation.path, or else target.path")
    varied = [key for case in recipe.tune.cases.values() for key in case] or recipe.tune.space
    if not recipe.validation.path and any(key.startswith("detector.") for key in varied):
        raise InputError("a detector's keys are judged on labelled frames; set validation.path")


def _compared_with(recipe: Recipe) -> Frames | None:
    if recipe.tune.compare_with is None:
        return None
    require_extra("realism", "transformers")
    return some_frames(recipe.tune.compare_with, recipe.realism.sample)


def _figure(entry: Try | None) -> float | None:
    return None if entry is None or entry.objective is None else round(abs(entry.objective), 3)


def _case_table(cases: Mapping[str, Recipe], record: Record, objective: str) -> list[tuple[object, ...]]:
    measures = dict.fromkeys(name for entry in record.tries for name in entry.measures)
    rows: list[tuple[object, ...]] = [(CASE, objective, *measures)]
    for name in cases:
        if (entry := record.at({CASE: name})) and entry.objective is not None:
            rows.append((name, _figure(entry), *(f"{entry.measures[key]:.4g}" for key in measures)))
        else:
            rows.append((name, "failed", *[""] * len(measures)))
    return rows


def _searched(trial: Trial) -> list[object]:
    """All that a trial's result depends on, besides the data. More trials continue the same search."""
    recipe = trial.recipe
    sections = "seed", "geometry", "translator", "styles", "select", "sensor", "detector"
    return [
        (versions.ROWS, versions.FITS, versions.DETECTORS),
        *(getattr(recipe, name) for name in sections),
        [plugin.hash for plugin in (*trial.stages, trial.plugin) if plugin],
        recipe.evaluation.seeds,
        replace(recipe.tune, trials=1),
        recipe.tune.compare_with and recipe.realism,
    ]
