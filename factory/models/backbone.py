"""A timm network's features of an image, and the light pyramid that the small detectors put on them."""

import tempfile
from collections.abc import Sequence
from typing import Any, cast

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from torch import Tensor, nn

from factory.errors import InputError
from factory.settings.detector import ResolvedSettings
from factory.storage import locate

STRIDES = (4, 8, 16, 32)


class Backbone(nn.Module):
    """Gives a map at each of the first `levels` of STRIDES; deeper layers are dropped."""

    def __init__(
        self, name: str, pretrained: bool, levels: int = 3, weights: str | None = None, channels: int = 1
    ) -> None:
        import timm  # it takes seconds, and the detectors of small targets do without it

        super().__init__()
        unsuitable = InputError(
            f"the backbone {name} is not a timm network with features at strides {STRIDES}; "
            "name one such as resnet18.a1_in1k"
        )
        if not timm.is_model(name):
            raise unsuitable
        try:
            with tempfile.TemporaryDirectory() as folder:
                own = locate(folder) / "model.safetensors"  # by this name, timm never unpickles it
                if pretrained and weights:
                    locate(weights).copy_to(own)
                body: Any = timm.create_model(
                    name,
                    pretrained=pretrained,
                    pretrained_cfg_overlay={"file": str(own)} if own.is_file() else None,
                    in_chans=channels,
                    features_only=True,
                    feature_cls="getter",
                    out_indices=tuple(range(-len(STRIDES), 0))[:levels],
                )
        except (OSError, RuntimeError, KeyError, SafetensorError) as error:
            raise InputError(
                f"the backbone {name} cannot be loaded ({error}); if the Hugging Face hub is out of reach, "
                "set detector.backbone_weights to its model.safetensors, or detector.pretrained to false"
            ) from error
        if tuple(body.feature_info.reduction()) != STRIDES[:levels]:
            raise unsuitable
        self.body = body
        self.widths: list[int] = body.feature_info.channels()
        if pretrained:
            self._freeze_first_level()

    @classmethod
    def of(cls, settings: ResolvedSettings, levels: int = 3) -> "Backbone":
        return cls(settings.backbone, settings.pretrained, levels, settings.backbone_weights)

    def _freeze_first_level(self) -> None:
        """Its generic filters gain little from a short fit, and their gradients cost a third of a step."""
        stage = self.body.model.get_submodule(self.body.feature_info.module_name()[0])
        weights = list(self.body.parameters())
        inside = set(stage.parameters())
        last = max((number for number, weight in enumerate(weights, 1) if weight in inside), default=0)
        for weight in weights[:last]:
            weight.requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.body(images))


class ConvNormRelu(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            return super().forward(features)
        # Fixed statistics go into the weights, which saves a pass over the features.
        conv, norm = cast(nn.Conv2d, self[0]), cast(Any, self[1])
        gain = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        weight, bias = conv.weight * gain[:, None, None, None], norm.bias - norm.running_mean * gain
        return F.conv2d(features, weight, bias, padding=conv.padding).relu_()


class LightPyramid(nn.Module):
    """Merges a backbone's maps from the top down into one, and predicts `outputs` values at stride 4."""

    def __init__(self, widths: Sequence[int], outputs: int, width: int = 48) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(nn.Conv2d(inputs, width, 1) for inputs in widths)
        self.merge = nn.ModuleList(ConvNormRelu(width, width, 3) for _ in widths[:-1])
        self.output = nn.Conv2d(width, outputs, 1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        *finer, top = (conv(features) for conv, features in zip(self.lateral, maps, strict=True))
        for merge, level in zip(self.merge, reversed(finer), strict=True):
            top = merge(level + F.interpolate(top, size=level.shape[-2:]))
        return self.output(top)
