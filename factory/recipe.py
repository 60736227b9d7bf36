"""Reading a recipe file and its `key=value` overrides."""

import dataclasses
import difflib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from factory.errors import InputError
from factory.settings.data import InputSettings
from factory.settings.presets import KINDS, PRESETS
from factory.settings.recipe import Recipe
from factory.settings.schema import leaves
from factory.settings.translator import TranslatorSettings
from factory.storage import locate
from factory.weights import read_description
from factory.yaml_text import parse_yaml

NULLS = ("", "null", "Null", "NULL", "~")
_PACKAGE = Path(__file__).parent
JOBS = _PACKAGE / "jobs" if (_PACKAGE / "jobs").is_dir() else _PACKAGE.parent / "jobs"  # wheel or checkout


def shipped_recipes() -> list[str]:
    return sorted(file.stem for file in JOBS.glob("*.yaml"))


def load_recipe(name: str | None, overrides: Sequence[str] = ()) -> Recipe:
    """The recipe in the file or shipped recipe `name`, or the defaults, with the overrides applied."""
    return build_recipe(_read(name) if name else {}, overrides)


def without_file(name: str) -> list[str]:
    """A recipe as a command's words, for a machine that lacks its file."""
    if not locate(name).is_file():
        return [name]
    values = _flatten(_read(name))
    return [
        "defaults",
        *(
            f"{k}={v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)}"
            for k, v in values
            if v != ""
        ),
    ]


def build_recipe(sections: Mapping[str, Any], overrides: Sequence[str] = ()) -> Recipe:
    values = dict(_flatten(sections))
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise InputError(f"`{override}` is not an override; write it as key=value")
        key = key.strip()
        values = {name: value for name, value in values.items() if not name.startswith(f"{key}.")} | {
            key: text
        }

    source, translator = (
        {key: values.pop(key) for key in list(values) if key.startswith(section)}
        for section in ("source.", "translator.")
    )
    side_files = _chosen("source.kind", KINDS, source).side_files()
    source |= {f"source.{key}": str(locate(path)) for key, path in side_files.items()}  # for the workers
    recipe = dataclasses.replace(
        _build(Recipe, values),
        source=_chosen("source.kind", KINDS, source),
        translator=_translator(translator),
    )
    for role, section in vars(recipe).items():
        if isinstance(section, InputSettings) and section.images and not section.path:
            raise InputError(f"{role}.images is set without {role}.path; set that too")
    for name in ("detector", "translator"):
        if weights := getattr(section := getattr(recipe, name), "backbone_weights", None):
            absolute = dataclasses.replace(section, backbone_weights=str(locate(weights)))  # for the workers
            recipe = dataclasses.replace(recipe, **{name: absolute})
    if recipe.styles.keep > recipe.styles.sample:
        if "styles.keep" in values:
            raise InputError(
                f"styles.keep ({recipe.styles.keep}) exceeds styles.sample ({recipe.styles.sample}); "
                "lower the first or raise the second"
            )
        recipe = dataclasses.replace(
            recipe, styles=dataclasses.replace(recipe.styles, keep=recipe.styles.sample)
        )
    return recipe


def resolved(recipe: Recipe) -> dict[str, Any]:
    """The recipe with absolute paths, so that it means the same from any folder."""
    sections = dataclasses.asdict(recipe)
    for section in sections.values():
        for key in ("path", "images", "weights") if isinstance(section, dict) else ():
            if section.get(key):
                section[key] = str(locate(section[key]))
    plugins = sections["plugins"]
    plugins["translator"] = plugins["translator"] and str(locate(plugins["translator"]))
    plugins["stages"] = [str(locate(stage)) for stage in plugins["stages"]]
    return sections


def _read(name: str) -> Mapping[str, Any]:
    if (file := locate(name)).is_file():
        data = file.read()
    elif name == "defaults":
        return {}
    elif name in shipped_recipes():
        data = (JOBS / f"{name}.yaml").read_bytes()
    else:
        choices = ", ".join(shipped_recipes())
        raise InputError(f"{name} is neither a recipe file nor a shipped recipe ({choices})")
    content = parse_yaml(data, name) or {}
    if not isinstance(content, dict):
        raise InputError(f"{name} is not a recipe: it should hold sections such as `source:` and `output:`")
    return content


def _flatten(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in section.items():
        if isinstance(value, dict) and (value or prefix != "tune.cases."):  # a case may change nothing
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _translator(values: dict[str, Any]) -> TranslatorSettings:
    """A weights file brings its own preset and settings, which the recipe's keys override."""
    if (values.get("translator.weights") or "") not in NULLS:
        if not (file := locate(str(values["translator.weights"]))).is_file():
            raise InputError(f"translator.weights: {file} is not a file")
        if (fitted := read_description(file).get("translator")) is None:
            raise InputError(f"translator.weights: {file} holds no translator; `factory train` makes one")
        if values.get("translator.preset", fitted["preset"]) != fitted["preset"]:
            raise InputError(f"{file} holds `{fitted['preset']}` weights; set translator.preset to that")
        values = dict(_flatten(fitted, "translator.")) | values
    return _chosen("translator.preset", PRESETS, values)


def _chosen[Settings](key: str, choices: Mapping[str, type[Settings]], values: dict[str, Any]) -> Settings:
    """A section of which one key decides what others it has. The first choice is the default."""
    section, _, name = key.partition(".")
    choice = str(values.setdefault(key, next(iter(choices))))
    if choice not in choices:
        nearest = _nearest(choice, choices)
        raise InputError(f"{key}: no `{choice}` among {', '.join(choices)}; did you mean {nearest}?")
    return _build(choices[choice], values, f"{section}.", f" for {name} `{choice}`")


def _build[Settings](
    section: type[Settings], values: Mapping[str, Any], prefix: str = "", scope: str = ""
) -> Settings:
    types = {key: field.type for key, field in leaves(section, prefix)}
    nested: dict[str, Any] = {}
    for key, value in values.items():
        if key in types:
            path, value = key.removeprefix(prefix).split("."), _convert(key, value, types[key])
        elif table := next(
            (k for k, t in types.items() if get_origin(t) is dict and key.startswith(f"{k}.")), ""
        ):
            entry, kind = [key.removeprefix(f"{table}.")], get_args(types[table])[1]
            if get_origin(kind) is dict and "." in entry[0]:  # a table of tables
                entry, kind = entry[0].split(".", 1), get_args(kind)[1]
            path, value = [*table.removeprefix(prefix).split("."), *entry], _convert(key, value, kind)
        elif inner := next((known for known in types if known.startswith(f"{key}.")), ""):
            if value not in NULLS:  # else its keys are all commented out
                raise InputError(f"`{key}` is a section; set one of its keys, such as `{inner}`")
            continue
        else:
            raise InputError(f"unknown key `{key}`{scope}; did you mean `{_nearest(key, types)}`?")
        parent = nested
        for name in path[:-1]:
            parent = parent.setdefault(name, {})
        parent[path[-1]] = value
    try:
        return TypeAdapter(section).validate_python(nested)
    except ValidationError as error:
        problem = error.errors()[0]
        key = prefix + ".".join(part for part in problem["loc"] if isinstance(part, str))
        raise InputError(f"{key}: {problem['msg']}, not {problem['input']!r}") from None


def _convert(key: str, value: Any, annotation: Any) -> Any:
    """Text becomes nothing, a list or a table where the key takes one; pydantic converts the rest."""
    if not isinstance(value, str):
        return value
    options = (annotation, *get_args(annotation))
    if type(None) in options and value in NULLS:
        return None
    containers: list[Any] = [get_origin(option) for option in options]
    if dict in containers:
        return parse_yaml(value if value.startswith("{") else f"{{{value}}}", key)
    if tuple in containers:
        return parse_yaml(value if value.startswith("[") else f"[{value}]", key)
    return value


def _nearest(word: str, choices: Collection[str]) -> str:
    return difflib.get_close_matches(word, choices, n=1, cutoff=0)[0]
