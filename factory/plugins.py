"""The user's functions and models. Their text travels with the job, so workers need no copy of the file."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

from factory.errors import InputError
from factory.seeds import digest
from factory.settings.finish import PluginSettings
from factory.settings.recipe import Recipe
from factory.settings.translator import OwnSettings
from factory.storage import locate


@dataclass(frozen=True)
class Plugin:
    file: str
    name: str
    source: bytes

    @classmethod
    def read(cls, key: str, reference: str) -> "Plugin":
        path, _, name = reference.rpartition(":")
        if not (path.endswith(".py") and name.isidentifier()):
            raise InputError(f"{key}: write `{reference}` as FILE.py:NAME")
        if not (file := locate(path)).is_file():
            raise InputError(f"{key}: {file} is not a file")
        plugin = cls(str(file), name, file.read())
        try:
            plugin.load()
        except Exception as error:
            raise InputError(f"{key}: {reference} cannot be loaded: {error!r}") from None
        return plugin

    @property
    def hash(self) -> str:
        return digest(self.name, self.source.hex())

    def load(self) -> Callable[..., Any]:
        return getattr(_module(self.file, self.source), self.name)


@cache
def _module(file: str, source: bytes) -> ModuleType:
    module = ModuleType(f"factory_plugin_{digest(source.hex())}")
    module.__file__ = file
    sys.modules[module.__name__] = module  # where dataclasses look for it
    exec(compile(source, file, "exec"), vars(module))
    return module


def read_translator(recipe: Recipe) -> Plugin | None:
    """A function that paints, or the class of a model that learns."""
    reference = recipe.plugins.translator
    plugin = Plugin.read("plugins.translator", reference) if reference else None
    is_model = plugin is not None and hasattr(plugin.load(), "losses")
    if is_model != isinstance(recipe.translator, OwnSettings):
        raise InputError(
            "translator.preset=own goes with a plugins.translator that names a class with `losses`; "
            "set both, or neither"
        )
    return plugin


def read_stages(settings: PluginSettings) -> tuple[Plugin, ...]:
    return tuple(Plugin.read("plugins.stages", stage) for stage in settings.stages)
