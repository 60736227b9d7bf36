"""`factory evaluate`: what a model trained on a release scores on real frames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from factory.commands.result import Result, scores_text
from factory.console import Console
from factory.engine.session import open_session
from factory.errors import InputError
from factory.evaluation.feeds import release_feed
from factory.inputs import Source, open_source
from factory.inputs.roles import open_target, split_or_all
from factory.labels.model import BACKGROUND, Category
from factory.pipeline.evaluating import HELD_OUT, Evaluation
from factory.pipeline.leaks import Seen
from factory.pipeline.origins import own_sections
from factory.recipe import build_recipe
from factory.release.manifest import Release, open_release
from factory.settings.data import ClassSettings
from factory.settings.recipe import Recipe
from factory.sources.classes import SourceClass, build_class_table, name_key
from factory.sources.items import SCHEMA
from factory.storage import locate
from factory.workspace import work_folder


def evaluate(release: str, overrides: Sequence[str], console: Console) -> Result:
    found = open_release(locate(release))
    recipe, manifest = _recipe(found, overrides), found.manifest
    if not recipe.inputs().keys() & set(HELD_OUT) and not recipe.source.own_detectors:
        raise InputError("there is nothing to score on; add test.path=FOLDER with labelled real frames")
    found.require_whole()
    renames, whole_map = _further_renames(manifest.recipe["classes"]["map"], recipe.classes.map)
    recipe = replace(recipe, classes=ClassSettings(map=whole_map))
    categories, ids = _renamed(manifest.categories, renames)
    feed = release_feed(manifest, found.shard_files(), ids)
    work = work_folder(recipe)
    evaluation = Evaluation(recipe, categories, manifest.labels, _source(recipe, categories), work)
    target = _target(recipe)
    if recipe.target.path and not manifest.recipe["translator"].get("weights"):
        _refuse_moved(Seen.by_model(work, manifest.translator["hash"]), evaluation, target)
    with open_session(recipe, console, work, read={"the release": found.folder}) as session:
        evaluation.refuse_leaks(session, target, feed)
        verdict = evaluation.judge(session, feed)
    data = {
        "status": "evaluated",
        "release": found.folder,
        "scores": verdict.scores,
        "detector": verdict.detector,
    }
    return Result(data, f"{scores_text(verdict.scores)}\nDetector: {verdict.detector}")


def _refuse_moved(seen: Seen, evaluation: Evaluation, target: Source | None) -> None:
    left = split_or_all(target, "train") if target else SCHEMA.empty_table()
    if seen.folder.is_dir() and seen.may_hold(evaluation.held_out_prints, {"target": left}):
        raise InputError(
            "frames that the release's translator was fitted on have left target.path, and may now be held "
            "out; `factory run` with the same held-out frames fits it again. "
            "If they are other frames, add target.path=null"
        )


def _recipe(release: Release, overrides: Sequence[str]) -> Recipe:
    """Other held-out frames replace all of the release's own."""
    sections = own_sections(release)
    if {override.partition("=")[0] for override in overrides} & {f"{role}.path" for role in HELD_OUT}:
        sections = {name: value for name, value in sections.items() if name not in (*HELD_OUT, "real")}
    return build_recipe(sections, overrides)


def _further_renames(
    applied: Mapping[str, str], given: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The renames that the release has yet to undergo, and those together with the ones that it has."""
    done = {name_key(old): new for old, new in applied.items()}
    for old, new in given.items():
        if name_key(done.get(name_key(old), new)) != name_key(new):
            raise InputError(
                f"classes.map: the release already calls `{old}` `{done[name_key(old)]}`; rename that"
            )
    further = {name_key(old): new for old, new in given.items() if name_key(old) not in done}
    return further, further | {old: further.get(name_key(new), new) for old, new in done.items()}


def _renamed(
    categories: Sequence[Category], renames: Mapping[str, str]
) -> tuple[tuple[Category, ...], dict[int, int]]:
    """The categories under names that the release does not have yet, and each one's id among them."""
    if not renames:
        return tuple(categories), {}
    classes = [SourceClass(category.id, category.name, category.isthing) for category in categories]
    table = build_class_table(
        classes, renames, keep=None, others=BACKGROUND, known=categories, role="release"
    )
    return table.categories, {int(found.id): new for found, new in table.published.items()}


def _source(recipe: Recipe, categories: Sequence[Category]) -> Source | None:
    if not recipe.evaluation.control:
        return None
    if recipe.source.path is None or not locate(recipe.source.path).exists():
        raise InputError(
            f"the control needs the release's source, and {recipe.source.path} is not there; "
            "set source.path, or evaluation.control=false"
        )
    return open_source(recipe.source, recipe.classes, known=categories)


def _target(recipe: Recipe) -> Source | None:
    """Someone who was handed the release does not have its target frames."""
    if recipe.target.path is None or not locate(recipe.target.path).exists():
        return None
    return open_target(recipe)
