"""From a scene's heat to a camera's gray levels. All that is learnt from real frames is here."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.mixed_precision import MixedPrecision
from factory.thermal.prior import Normal

# The layers that a camera adds to a scene: broad differences evened out, and haloes.
ADDED = {"evening": Normal(-2, 0.4), "halo": Normal(-1, 0.4)}
# One draw for a frame, or for a path. All but `level` and `sharpen` are logarithms.
LOOK = {
    **ADDED,
    "contrast": Normal(-0.25, 0.28),
    "level": Normal(-0.1, 0.2),
    "softness": Normal(0, 0.1),  # of the lens, in pixels
    "sharpen": Normal(0.5, 0.3),
    "noise": Normal(-3.9, 0.25),
    "stripes": Normal(-6.0, 0.4),
}
TAPS = 9
WIDTH = 24


class Sensor(nn.Module):
    """A camera's gain, lens and noise, then a small network for what its firmware does to edges."""

    prior: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("prior", torch.tensor(list(LOOK.values())).T, persistent=False)
        self.shift = nn.Parameter(torch.zeros(len(LOOK)))
        last = nn.Conv2d(WIDTH, 4, 3, padding=1)
        for weight in last.parameters():
            nn.init.zeros_(weight)
        self.refiner = MixedPrecision(
            nn.Conv2d(1, WIDTH, 6, stride=2, padding=2, padding_mode="replicate"),
            nn.ReLU(),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1),
            nn.ReLU(),
            last,
            nn.PixelShuffle(2),
        ).to(memory_format=torch.channels_last)

    def forward(self, exposed: Tensor, styles: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Images from 0 to 1, and the network's part in them. `styles` and `noise` are standard normal."""
        drawn = self.prior[0] + self.prior[1] * styles + self.shift
        look = dict(zip(LOOK, drawn.T[:, :, None, None, None], strict=True))
        weights = torch.cat([torch.ones_like(drawn[:, :1]), drawn[:, : len(ADDED)].exp()], dim=1)
        field = (weights[:, None] @ exposed.flatten(2)).view_as(noise)
        field = _blurred(field, look["softness"].exp())
        field = field + look["sharpen"] * (field - _blurred(field, torch.full_like(look["sharpen"], 1.8)))
        image = torch.sigmoid(field * look["contrast"].exp() + look["level"])
        stripes = noise[:, :, :1] + noise[..., :1]
        image = (
            image
            + _blurred(noise, torch.full_like(look["noise"], 0.8)) * look["noise"].exp()
            + stripes * look["stripes"].exp()
        )
        height, width = image.shape[2:]
        even = F.pad(4 * image - 2, (0, width % 2, 0, height % 2), mode="replicate")
        change = self.refiner(even)[..., :height, :width] / 4
        return (image + change).clamp(0, 1), change


def _blurred(images: Tensor, sigmas: Tensor) -> Tensor:
    """Each image by its own Gaussian."""
    taps = torch.softmax(-0.5 * ((torch.arange(TAPS).to(images) - TAPS // 2) / sigmas) ** 2, dim=3)
    padded = F.pad(images, (TAPS // 2,) * 4, mode="replicate").transpose(0, 1)
    across = F.conv2d(padded, taps, groups=len(images))
    return F.conv2d(across, taps.mT, groups=len(images)).transpose(0, 1)
