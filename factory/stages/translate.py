"""One labelled image in, its kept variants out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from factory.metrics.fsim import shrink_factor
from factory.sample import SEQUENCE, Sample, style_key
from factory.seeds import generator
from factory.settings.recipe import Recipe
from factory.settings.selection import SelectSettings, StyleSettings
from factory.stages.select import select
from factory.translators.base import Maker, Translator


@dataclass(frozen=True, eq=False)
class Variant:
    image: NDArray[np.uint8]
    style: NDArray[np.float32]
    candidate: int
    scores: list[float]  # of all the image's candidates; empty where none was scored


def draw_styles(seed: int, source_id: str, count: int, size: int) -> NDArray[np.float32]:
    """An image's candidate styles. Asking for more leaves the first ones as they were."""
    return generator(seed, source_id, "styles").standard_normal((count, size), dtype=np.float32)


@torch.inference_mode()
def variants_of(
    sample: Sample, translator: Translator | Maker, recipe: Recipe
) -> list[tuple[Sample, dict[str, Any]]]:
    """Each with the columns that say how it was chosen, if it was."""
    if isinstance(translator, Maker):
        return [(made, {}) for made in translator.variants(sample, recipe.styles.keep, recipe.seed)]
    return [
        (replace(sample, image=v.image), {"style": v.style, "candidate": v.candidate, "scores": v.scores})
        for v in translate(sample, translator, recipe.styles, recipe.select, recipe.seed)
    ]


@torch.inference_mode()
def translate(
    sample: Sample, translator: Translator, styles: StyleSettings, rule: SelectSettings, seed: int
) -> list[Variant]:
    count = styles.sample if translator.style_size else 1
    vectors = torch.from_numpy(draw_styles(seed, style_key(sample), count, translator.style_size))
    paint = translator.encode(sample)

    scores: list[float] = []
    if count <= styles.keep or rule.method == "random" or sample.facts.get(SEQUENCE):
        # The styles are independent draws, so the first ones are a random choice, and one that frames share.
        kept = list(range(min(count, styles.keep)))
        images = paint(vectors[kept], 1)
    else:
        # The published rules filter at full size; ours needs only FSIM's own resolution.
        previews = translator.previews and rule.method == "varied"
        shrink = shrink_factor(*sample.image.shape[:2]) if previews else 1
        candidates = paint(vectors, shrink)
        kept, scores = select(sample, candidates, rule, styles.keep)
        images = candidates[kept] if shrink == 1 else paint(vectors[kept], 1)
    return [
        Variant(image, vectors[index].numpy(), index, scores)
        for index, image in zip(kept, images.cpu().numpy(), strict=True)
    ]


@torch.inference_mode()
def first_candidates(
    sample: Sample, translator: Translator, count: int, seed: int
) -> list[NDArray[np.uint8]]:
    styles = torch.from_numpy(draw_styles(seed, style_key(sample), count, translator.style_size))
    paint = translator.encode(sample)
    return [paint(style[None], 1)[0].cpu().numpy() for style in styles]
