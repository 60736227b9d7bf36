"""`factory run`: fit what is missing, generate, evaluate, publish."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta

import yaml
from rich.filesize import decimal

from factory.commands.result import Result, losses_text, scores_text
from factory.console import Console
from factory.inputs import Source
from factory.pipeline.estimate import Estimate
from factory.pipeline.run import Outcome, Run
from factory.recipe import load_recipe, resolved
from factory.settings.recipe import Recipe

REFUSED = 3


def run(recipe: str, overrides: Sequence[str], console: Console, dry_run: bool = False) -> Result:
    job = Run(load_recipe(recipe, overrides))
    for notice in job.notices():
        console.say(notice)
    if dry_run:
        plan = plan_result(job.recipe, job.source, fit=job.translator.ready() is None)
        return _with_forecast(plan, *job.forecast())
    return _result(job.execute(console))


def plan_result(recipe: Recipe, source: Source, *, fit: bool) -> Result:
    plan = {"sources": len(source.items), "format": source.format, "fit": fit, "generate": 0}
    text = (
        f"{yaml.safe_dump(resolved(recipe), sort_keys=False, allow_unicode=True)}\n"
        f"The source is in the {source.format} layout, with {len(source.items)} items.\n"
        f"Would {'fit the' if fit else 'fit no'} translator."
    )
    return Result({"status": "planned", "recipe": resolved(recipe), "plan": plan}, text)


def _with_forecast(plan: Result, due: int, cost: Estimate) -> Result:
    text = (
        f"{plan.text}\nWould translate {due} of the items. Judging by {cost.sampled} of them, that takes "
        f"{timedelta(seconds=round(cost.core_seconds))} on one core of this machine, shared among the "
        f"workers; fitting and evaluating come on top.\n"
        f"The release would have about {cost.rows} rows and {decimal(cost.bytes)}."
    )
    if cost.first_reject:
        text += (
            f"\n{'Some' if cost.sampled else 'All'} that were tried are rejected, such as {cost.first_reject}"
        )
    return Result(plan.data | {"plan": plan.data["plan"] | {"generate": due}, "estimate": asdict(cost)}, text)


def _result(outcome: Outcome) -> Result:
    folder, counts, verdict = outcome.release.folder, outcome.counts, outcome.verdict
    headline = {
        "published": f"Published {folder}",
        "current": f"Already current: {folder}",
        "refused": f"Not published: {verdict.refusal}.\nThe release is kept in {folder}",
    }
    lines = [
        headline[outcome.status],
        f"{counts.rows} rows from {counts.written} of {counts.read} source items ({counts.reused} reused)",
    ]
    if real := outcome.release.manifest.model_labelled:
        lines.append(f"{real} of them are real target frames, model-labelled")
    if counts.rejected:
        reasons = ", ".join(f"{count} {reason}" for reason, count in outcome.release.manifest.rejects.items())
        lines.append(f"Rejected: {reasons}; see {folder / 'rejects.parquet'}")
    if repairs := outcome.release.manifest.repairs:
        lines.append(f"Kept with a note: {', '.join(f'{count} {note}' for note, count in repairs.items())}")
    lines += losses_text(outcome.release.manifest.lost)
    models = {"translator": outcome.translator, "detector": verdict.detector}
    lines += [f"{name.title()}: {file}" for name, file in models.items() if file]
    if verdict.scores:
        lines.append(f"\n{scores_text(verdict.scores)}")
    elif outcome.release.manifest.kind.own_detectors:
        lines.append(f"To train a detector on it: {shlex.join(['factory', 'evaluate', str(folder)])}")
    data = {
        "status": outcome.status,
        "release": folder,
        "counts": asdict(counts),
        "scores": verdict.scores,
        **models,
    }
    if verdict.refusal:
        return Result(data | {"reason": verdict.refusal}, "\n".join(lines), REFUSED)
    return Result(data, "\n".join(lines))
