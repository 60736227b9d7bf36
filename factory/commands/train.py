"""`factory train`: fit the translator alone."""

from collections.abc import Sequence

from factory.commands.result import Result
from factory.commands.run import plan_result
from factory.console import Console
from factory.engine.session import open_session
from factory.inputs.roles import open_inputs
from factory.pipeline.fitting import find_translator
from factory.recipe import load_recipe
from factory.workspace import work_folder


def train(recipe: str, overrides: Sequence[str], console: Console, dry_run: bool = False) -> Result:
    settings = load_recipe(recipe, overrides)
    work = work_folder(settings)
    source, target = open_inputs(settings, None)
    translator = find_translator(settings, source, target, work)
    due = translator.ready() is None
    if dry_run:
        return plan_result(settings, source, fit=due)

    with open_session(settings, console, work) as session:
        model = translator.ensure(session)
    if model.weights:
        text = f"{'Fitted' if due else 'Already fitted:'} {model.weights}"
    elif settings.translator.learns_from == "nothing":
        text = f"`{settings.translator.preset}` has nothing to fit."
    else:
        text = "Without target.path there is nothing to fit: the translator works from its priors."
    return Result({"status": "trained" if due else "current", "translator": model.weights}, text)
