"""The keys that every translator has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

from factory.settings.fields import key

Learning = Literal["nothing", "target_if_any", "target", "source"]
Names = Callable[[], list[str]]  # of an input's frames, which may be too many to list without need


@dataclass(frozen=True, kw_only=True)
class TranslatorSettings:
    """A preset that learns has a key `steps`."""

    learns_from: ClassVar[Learning] = "nothing"
    reads: ClassVar[tuple[str, ...]] = ("images", "mesh")  # the kinds of source that it takes
    after_fit: ClassVar[tuple[str, ...]] = ()  # the keys that change rows, but not what is learnt

    preset: str = key("fast", "Which generator. Each preset adds keys of its own.")
    weights: str | None = key(None, "A fitted translator's safetensors file, used instead of fitting one.")
    refit: bool = key(False, "Fit again if `source` or `target` has changed since the kept fit.")

    def idle_keys(self) -> tuple[str, ...]:
        """Those that its other keys leave without effect, and which a search passes over."""
        return ()

    def check_names(self, source: Names, target: Names) -> None:
        """Raise if the frames' names already show that a fit would fail."""

    def learns(self, *, has_target: bool) -> bool:
        return self.learns_from == "source" or (has_target and self.learns_from != "nothing")

    @property
    def needs_fit(self) -> bool:
        return self.learns_from in ("target", "source")


@dataclass(frozen=True, kw_only=True)
class OwnSettings(TranslatorSettings):
    """How the model in `plugins.translator` is fitted. Weights files hold these keys, so none names code."""

    learns_from: ClassVar[Learning] = "source"

    steps: int = key(1000, "Training steps.", ge=1)
    batch: int = key(4, "Frames of each side in a step, on each worker.", ge=1)
    learning_rate: float = key(1e-3, "Adam's.", gt=0)
