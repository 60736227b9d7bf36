"""Prints docs/keys.md from the settings classes; `make keys` saves it."""

import json
from collections.abc import Iterable
from dataclasses import MISSING, Field
from typing import Any, Literal, get_args, get_origin

from factory.settings.data import InputSettings
from factory.settings.presets import KINDS, PRESETS
from factory.settings.recipe import Recipe
from factory.settings.schema import leaves


def table(keys: Iterable[tuple[str, Field[Any]]]) -> str:
    lines = ["| key | default | meaning |", "| --- | --- | --- |"]
    for key, field in keys:
        default = field.default_factory() if field.default_factory is not MISSING else field.default
        shown = "" if default is None else "`" + json.dumps(default).replace('"', "") + "`"
        options = (option for option in (field.type, *get_args(field.type)) if get_origin(option) is Literal)
        choices = "".join(f" One of `{'`, `'.join(get_args(option))}`." for option in options)
        lines.append(f"| `{key}` | {shown} | {field.metadata['description']}{choices} |")
    return "\n".join(lines)


def page() -> str:
    roles = [name for name, value in vars(Recipe()).items() if isinstance(value, InputSettings)]
    shared = {f"{role}.{name}" for role in roles for name, _ in leaves(InputSettings)}
    keys = dict(leaves(Recipe))
    sections = [
        "# Recipe keys\n\n`make keys` writes this page from the settings classes.",
        f"## Every input\n\nEach of `{'`, `'.join(roles)}` has these.",
        table(leaves(InputSettings)),
        "## The rest of a recipe",
        table((key, field) for key, field in keys.items() if key not in shared),
    ]
    for choice, options in (("source.kind", KINDS), ("translator.preset", PRESETS)):
        for name, settings in options.items():
            prefix = choice.partition(".")[0] + "."
            if own := [(key, field) for key, field in leaves(settings, prefix) if key not in keys]:
                sections += [f"## With `{choice}={name}`", table(own)]
    return "\n\n".join(sections)


if __name__ == "__main__":
    print(page())
