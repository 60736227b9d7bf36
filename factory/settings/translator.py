"""The keys that every translator has."""

from dataclasses import dataclass

from factory.settings.fields import key


@dataclass(frozen=True, kw_only=True)
class TranslatorSettings:
    preset: str = key("fast", "Which generator. Each preset adds keys of its own.")
    weights: str | None = key(None, "A fitted translator's safetensors file, used instead of fitting one.")
    refit: bool = key(False, "Fit again if `source` or `target` has changed since the kept fit.")
