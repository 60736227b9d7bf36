"""How many candidates an image gets, and which of them are kept."""

from dataclasses import dataclass
from typing import Literal

from factory.settings.fields import key

Rule = Literal["varied", "log_fsim", "fsim", "log_ssim", "ssim", "random"]


@dataclass(frozen=True, kw_only=True)
class StyleSettings:
    sample: int = key(20, "Candidates made per image.", ge=1, le=256)
    keep: int = key(4, "Candidates kept per image, at most `styles.sample`.", ge=1)


@dataclass(frozen=True, kw_only=True)
class SelectSettings:
    method: Rule = key("varied", "How candidates are chosen; `log_fsim` is the published rule.")
