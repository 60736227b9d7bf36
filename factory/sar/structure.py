"""What ties a translation to its SAR image when there are no pairs. No term asks for a colour."""

import torch.nn.functional as F
from torch import Tensor

LOOKS = (2, 6)  # sides of the windows that speckle is averaged over
CELL = 16


def structure_terms(radar: Tensor, colours: Tensor) -> dict[str, Tensor]:
    gray = colours.mean(1, keepdim=True)
    # Edges may go either way: a road is dark to the radar and bright to the eye.
    edges = [_disagreement(_slope(gray, side), _slope(radar, side)) for side in LOOKS]
    texture = F.avg_pool2d(_slope(gray, 1), CELL).log()
    echo = F.avg_pool2d(radar[..., 1:-2, 1:-2], CELL)
    return {
        "edges": sum(edges[1:], edges[0]) / len(edges),
        "roughness": _disagreement(texture, echo),
        "peaks": _disagreement(_detail(gray), 10 * _detail(radar).relu().square()),
        "grid": _blockiness(colours) + _blockiness(colours.mT),
    }


def _blockiness(images: Tensor) -> Tensor:
    """The network paints 2x2 cells, and would make larger steps between them than within them."""
    steps = images.diff(dim=3).abs() + 1e-3
    return (steps[..., ::2].mean() / steps[..., 1::2].mean()).log().square()


def _disagreement(first: Tensor, second: Tensor) -> Tensor:
    """One minus their correlation within each window."""
    first, second = (maps.flatten(1) - maps.flatten(1).mean(1, keepdim=True) for maps in (first, second))
    return 1 - F.cosine_similarity(first, second, eps=1e-2).mean()


def _slope(images: Tensor, side: int) -> Tensor:
    smooth = F.avg_pool2d(F.avg_pool2d(images, side, max(side // 2, 1)), 2, 1)
    down, across = (
        smooth[..., 2:, 1:-1] - smooth[..., :-2, 1:-1],
        smooth[..., 1:-1, 2:] - smooth[..., 1:-1, :-2],
    )
    return (down.square() + across.square() + 1e-4).sqrt()


def _detail(images: Tensor) -> Tensor:
    """How far each 4x4 cell stands out from those around it."""
    cells = F.avg_pool2d(images, 4)
    return cells - F.avg_pool2d(cells, 7, 1, 3, count_include_pad=False)
