"""The adversarial translators. Each holds the source-to-target half of its fit, and reads no labels."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.devices import in_batches, to_device
from factory.models.cyclegan import Generator
from factory.models.munit import ContentEncoder, Decoder
from factory.models.munit_inference import ContentDecoder, quickest_dtype
from factory.models.pixels import stretch_contrast, to_gray, to_network
from factory.sample import Sample
from factory.settings.gan import CycleGanSettings, EdgeMunitSettings, SsimCycleGanSettings, UnitSettings
from factory.translators.base import Painter, Translator

# A GPU picks its algorithms by batch size, so every batch is filled up to this many styles.
GPU_BATCH = 4


class EdgeMunit(Translator):
    def __init__(self, settings: EdgeMunitSettings) -> None:
        super().__init__()
        self.style_size = settings.style_size
        self.encoder = ContentEncoder(settings.width, settings.blocks)
        self.decoder = Decoder(settings.width, settings.blocks, settings.style_size)

    @torch.no_grad()
    def encode(self, sample: Sample) -> Painter:
        height, width = sample.image.shape[:2]
        # The encoder stays in float32: its first norm would magnify rounding in a dark, flat frame.
        content = _run(self.encoder, sample)
        decode = ContentDecoder(self.decoder, content, quickest_dtype(content.device))
        device, batch = content.device, 1 if content.is_cpu else GPU_BATCH

        @torch.no_grad()
        def paint(styles: Tensor, shrink: int) -> Tensor:
            filled = F.pad(to_device(styles, device), (0, 0, 0, -len(styles) % batch))
            images = in_batches(lambda group: to_gray(decode(group)[..., :height, :width]), filled, batch)
            return images[: len(styles)]

        return paint


class _SingleStyle(Translator):
    def __init__(self, generator: nn.Module) -> None:
        super().__init__()
        self.generator = generator

    @torch.no_grad()
    def encode(self, sample: Sample) -> Painter:
        height, width = sample.image.shape[:2]
        image = to_gray(_run(self.generator, sample)[..., :height, :width])
        return lambda styles, shrink: image.repeat(len(styles), 1, 1)


class CycleGan(_SingleStyle):
    def __init__(self, settings: CycleGanSettings) -> None:
        super().__init__(Generator(settings.width, settings.blocks))


class SsimCycleGan(CycleGan):
    def __init__(self, settings: SsimCycleGanSettings) -> None:
        super().__init__(settings)
        self.stretch = settings.stretch

    def encode(self, sample: Sample) -> Painter:
        return super().encode(replace(sample, image=stretch_contrast(sample.image, self.stretch)))


class Unit(_SingleStyle):
    def __init__(self, settings: UnitSettings) -> None:
        size = settings.width, settings.blocks
        super().__init__(nn.Sequential(ContentEncoder(*size), Decoder(*size)))


def _run(network: nn.Module, sample: Sample) -> Tensor:
    return network(to_network(sample.image, device=next(network.parameters()).device))
