"""The first three levels of a frozen ImageNet network, by which two gray images can be compared."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.errors import InputError


class PerceptualFeatures(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str) -> None:
        import timm  # it takes seconds, and restoring does without it

        super().__init__()
        try:
            body = timm.create_model(name, pretrained=True, features_only=True, out_indices=(0, 1, 2))
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(
                f"translator.features: {name} cannot be loaded ({error}); name another timm network, such as "
                "resnet18.a1_in1k, or a copy of its hub folder as local-dir:FOLDER"
            ) from error
        self.body = body.eval().requires_grad_(False)
        self.register_buffer("mean", torch.tensor(timm.data.IMAGENET_DEFAULT_MEAN)[:, None, None])
        self.register_buffer("deviation", torch.tensor(timm.data.IMAGENET_DEFAULT_STD)[:, None, None])

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.body((images[:, None] - self.mean) / self.deviation)
        # timm takes VGG's maps just before each pooling, and the published losses just after.
        return [F.max_pool2d(each, 2) for each in maps] if maps[0].shape[2:] == images.shape[1:] else maps
