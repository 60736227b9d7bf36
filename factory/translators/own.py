"""A user's function or model as a translator."""

import numpy as np
import torch
from torch import Tensor

from factory.errors import InputError
from factory.plugins import Plugin
from factory.sample import Sample
from factory.translators.base import Maker, Painter, Translator


class OwnTranslator(Translator):
    style_size = 16

    def __init__(self, plugin: Plugin) -> None:
        super().__init__()
        self.plugin, self.function = plugin, plugin.load()

    def encode(self, sample: Sample) -> Painter:
        def paint(styles: Tensor, shrink: int) -> Tensor:
            images = [self.function(sample, style) for style in styles.numpy()]
            for image in images:
                if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape == size):
                    raise InputError(
                        f"plugins.translator: {self.plugin.name} must return a uint8 array of shape {size} "
                        f"for {sample.source_id}"
                    )
            return torch.from_numpy(np.stack(images))

        size = sample.image.shape[:2]
        return paint


def own_model(plugin: Plugin) -> Translator | Maker:
    if not isinstance(model := plugin.load()(), Translator | Maker):
        raise InputError(f"plugins.translator: {plugin.name} must derive from `Translator` or `Maker`")
    return model
