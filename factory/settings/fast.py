"""The keys of the `fast` translator."""

from dataclasses import dataclass

from factory.settings.fields import key
from factory.settings.translator import TranslatorSettings


@dataclass(frozen=True, kw_only=True)
class FastLoss:
    tone: float = key(1.0, "Weight of matching the gray levels of `target`.", ge=0)
    texture: float = key(1.0, "Weight of matching the sharpness, noise and texture of `target`.", ge=0)
    prior: float = key(1.0, "Weight of staying near the physical prior.", ge=0)


@dataclass(frozen=True, kw_only=True)
class FastSettings(TranslatorSettings):
    learns_from = "target_if_any"

    steps: int = key(200, "Training steps, when there is a `target`.", ge=1)
    learning_rate: float = key(0.04, "Adam's first learning rate, which falls to 0.", gt=0)
    loss: FastLoss = key(FastLoss, "The weights of the loss terms.")
    body_heat: float = key(1.0, "Scales how far people and animals stand out from their surroundings.", ge=0)
    running_share: float = key(0.5, "The share of vehicles with hot tyres and engines.", ge=0, le=1)
    hot_spots: float = key(1.0, "Scales the hot patches that background surfaces get.", ge=0)
    clutter: float = key(
        0.7,
        "The share of styles with made-up walls, poles and trees on the lit, unlabelled background. "
        "Unless it is 0, every style gets them where the photograph is too dark to show anything.",
        ge=0,
        le=1,
    )
    noise: float = key(1.0, "Scales the sensor's noise and stripes.", ge=0)
