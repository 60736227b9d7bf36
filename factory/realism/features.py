"""One vector per image, from a frozen network."""

from collections.abc import Iterable
from itertools import batched

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from factory.errors import InputError
from factory.installation import require_extra
from factory.settings.realism import RealismSettings

BATCH = 8


class Extractor:
    """A vision model of the Hugging Face hub, or a folder that holds one, with its own preprocessing."""

    def __init__(self, name: str = RealismSettings.extractor, device: str = "cpu") -> None:
        require_extra("realism", "transformers")
        import transformers

        transformers.logging.disable_progress_bar()
        try:
            self._prepare = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            network = transformers.AutoModel.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"realism.extractor: {name} cannot be loaded ({error}); if the Hugging Face hub is out of "
                "reach, name a folder that holds its files"
            ) from error
        self._network = network.eval().to(device)

    @torch.inference_mode()
    def __call__(self, images: Iterable[NDArray[np.uint8]]) -> Tensor:
        """The pooled features of gray or RGB images."""
        pictures, features = (Image.fromarray(image).convert("RGB") for image in images), []
        for batch in batched(pictures, BATCH, strict=False):
            inputs = self._prepare(list(batch), return_tensors="pt").to(self._network.device)
            features.append(self._network(**inputs).pooler_output.flatten(1).cpu())
        return torch.cat(features)
