"""The controls that any translator has to beat: the source in gray, and its negative."""

import torch

from factory.imaging import to_gray
from factory.sample import Sample
from factory.settings.translator import TranslatorSettings
from factory.translators.base import Painter, Translator


class Control(Translator):
    def __init__(self, settings: TranslatorSettings) -> None:
        super().__init__()
        self.inverted = settings.preset == "inverted"

    def encode(self, sample: Sample) -> Painter:
        gray = to_gray(sample.image)
        image = torch.from_numpy(255 - gray if self.inverted else gray)
        return lambda styles, shrink: image.expand(len(styles), -1, -1)
