"""Fits of one autoencoder per domain, with a content code in common: edge-guided MUNIT, and UNIT."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss

from factory.losses.edge import edge_loss
from factory.models.discriminator import munit_critic
from factory.models.mixed_precision import quickest_form
from factory.models.munit import ContentEncoder, Decoder, StyleEncoder
from factory.sample import Sample
from factory.settings.gan import EdgeMunitSettings, UnitSettings
from factory.training.adversarial import DOMAINS, SOURCE, TARGET, AdversarialMethod, Translation
from factory.translators.gan import EdgeMunit, Unit


class _Autoencoder(nn.Module):
    def __init__(self, width: int, blocks: int, style_size: int) -> None:
        super().__init__()
        self.content = ContentEncoder(width, blocks)
        self.decode = Decoder(width, blocks, style_size)
        if style_size:
            self.style = StyleEncoder(width, style_size)

    def encode(self, images: Tensor) -> Tensor:
        """The first norm cancels the mean, which in 16 bits would round away a dark frame's detail."""
        return self.content(quickest_form(images - images.detach().mean((2, 3), keepdim=True)))


class _AutoencoderMethod(AdversarialMethod):
    def __init__(
        self, settings: EdgeMunitSettings | UnitSettings, source: Sequence[Sample], target: Sequence[Sample]
    ) -> None:
        style_size = settings.style_size if isinstance(settings, EdgeMunitSettings) else 0
        self.autoencoders = [_Autoencoder(settings.width, settings.blocks, style_size) for _ in DOMAINS]
        super().__init__(settings, source, target, nn.ModuleList(self.autoencoders), munit_critic)
        self.weight_decay = settings.weight_decay

    @abstractmethod
    def translate(self, images: Tensor, home: int, away: int) -> Translation:
        """One direction of `translations`."""

    def translations(self, real: list[Tensor]) -> list[Translation]:
        return [self.translate(real[home], home, away) for home, away in ((TARGET, SOURCE), (SOURCE, TARGET))]

    def rate(self, step: int) -> float:
        return 0.5 ** (step // self.settings.halve_every)


class EdgeMunitMethod(_AutoencoderMethod):
    def translate(self, images: Tensor, home: int, away: int) -> Translation:
        own, other = self.autoencoders[home], self.autoencoders[away]
        content, style = own.encode(images), own.style(images)
        rebuilt = own.decode(content, style)
        drawn_style = torch.randn_like(style)
        fake = other.decode(content, drawn_style)
        fake_content = other.encode(fake)
        return fake, {
            "image": l1_loss(rebuilt, images),
            "edge": edge_loss(rebuilt, images),
            "content": l1_loss(fake_content.float(), content.float()),
            "style": l1_loss(other.style(fake), drawn_style),
            "cycle": l1_loss(own.decode(fake_content, style), images),
        }

    def finish(self, rng: np.random.Generator) -> EdgeMunit:
        translator = EdgeMunit(self.settings)
        translator.encoder = self.autoencoders[SOURCE].content
        translator.decoder = self.autoencoders[TARGET].decode
        return translator


class UnitMethod(_AutoencoderMethod):
    def translate(self, images: Tensor, home: int, away: int) -> Translation:
        own, other = self.autoencoders[home], self.autoencoders[away]
        code = own.encode(images)
        noisy = code + torch.randn_like(code)
        fake = other.decode(noisy)
        fake_code = other.encode(fake)
        return fake, {
            "image": l1_loss(own.decode(noisy), images),
            "code": code.float().square().mean(),
            "cycle": l1_loss(own.decode(fake_code + torch.randn_like(fake_code)), images),
            "cycle_code": fake_code.float().square().mean(),
        }

    def finish(self, rng: np.random.Generator) -> Unit:
        translator = Unit(self.settings)
        translator.generator = nn.Sequential(
            self.autoencoders[SOURCE].content, self.autoencoders[TARGET].decode
        )
        return translator
