"""The user's own functions. Their source travels with the job, so workers need no copy of the file."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

from factory.errors import InputError
from factory.seeds import digest
from factory.settings.finish import PluginSettings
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
            raise InputError(f"{key}: write `{reference}` as FILE.py:FUNCTION")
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


def read_stages(settings: PluginSettings) -> tuple[Plugin, ...]:
    return tuple(Plugin.read("plugins.stages", stage) for stage in settings.stages)
