"""How a detector of small targets is fitted."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from factory.detectors.small_targets import SmallTargetDetector
from factory.labels.model import Category
from factory.sample import Sample
from factory.settings.detector import MSHNET_EPOCHS, PRESETS, DetectorSettings
from factory.training.detector_base import DetectorFit
from factory.training.method import Batch, Phase
from factory.training.target_windows import (
    MAX_ZOOM,
    Scene,
    Window,
    aimed_window,
    published_window,
    strongest_peaks,
)

WARM_UP = 6 / MSHNET_EPOCHS
# The shares of windows that are aimed at the detector's own false alarms, at bright clutter, and anywhere.
ON_MISTAKES, ON_CLUTTER, ANYWHERE = 0.25, 0.2, 0.05
KEPT_MISTAKES, SEARCH_EVERY, SEARCHED_SIDE = 192, 3, 224
ON_REAL = (0.3, 0.9)  # how often a frame's real targets are preferred to its implants, first and last


class SmallTargetMethod(DetectorFit):
    """`mshnet` trains as published, unless its window is made smaller: small windows have to be aimed."""

    detector: SmallTargetDetector
    mistakes: Tensor  # the latest false alarms, as a frame's index, x and y; unused rows are -1

    def __init__(
        self, settings: DetectorSettings, categories: Sequence[Category], frames: Sequence[Sample]
    ) -> None:
        super().__init__(settings, frames)
        self.scenes: WeakKeyDictionary[Sample, Scene] = WeakKeyDictionary()
        self.detector = SmallTargetDetector(self.settings, categories)
        self.register_buffer("mistakes", torch.full((KEPT_MISTAKES, 3), -1))
        self.teaches_clutter = self.settings.loss == "pooled"

    def phases(self) -> list[Phase]:
        network, rate = self.detector.network, self.settings.rate
        if self.detector.published:
            adagrad = torch.optim.Adagrad(network.parameters(), rate, foreach=True)
            return [Phase(network, adagrad, lambda batch: self.detector.losses(**batch))]
        adam = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
        return [Phase(network, adam, lambda batch: self.detector.losses(**batch), self.warm_cosine, clip=1.0)]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        progress = step / self.steps
        if self.teaches_clutter and progress > 0.1 and step % SEARCH_EVERY == 0:
            self._search_for_mistakes(rng)
        mistakes = self.mistakes[self.mistakes[:, 0] >= 0].cpu().numpy()
        windows = [self._window(progress, mistakes, rng) for _ in range(self.settings.batch)]
        images, truth = (torch.from_numpy(np.stack(maps)[:, None]) for maps in zip(*windows, strict=True))
        return {"images": images, "truth": truth, "warm_up": self.detector.published and progress < WARM_UP}

    def _window(self, progress: float, mistakes: NDArray[np.int64], rng: np.random.Generator) -> Window:
        scene, side = self._any_scene(rng), self.detector.window
        if self.detector.published and side == PRESETS["mshnet"].window:
            return published_window(scene, side, rng)
        choice = rng.random() if self.teaches_clutter else 1.0
        prefers_real = rng.random() < np.interp(progress, (0, 1), ON_REAL)
        targets = (
            scene.real if len(scene.real) and (prefers_real or not len(scene.implanted)) else scene.implanted
        )
        if choice > ON_MISTAKES + ON_CLUTTER + ANYWHERE and len(targets):
            return aimed_window(scene, rng.choice(targets), side, rng)
        if choice < ON_MISTAKES and len(mistakes):
            mistake = mistakes[rng.integers(len(mistakes))]
            return aimed_window(self._scene(int(mistake[0])), mistake[1:], side, rng)
        if choice > ON_MISTAKES + ON_CLUTTER:
            aim = rng.uniform(0, scene.image.shape[::-1])
        else:
            scene = max(scene, self._any_scene(rng), key=lambda drawn: drawn.clutter_strength)
            aim = rng.choice(scene.clutter)
        image, truth = aimed_window(scene, aim, side, rng)
        # The negative of a background is another background.
        return (255 - image if rng.random() < 0.4 and not truth.any() else image), truth

    @torch.no_grad()
    def _search_for_mistakes(self, rng: np.random.Generator) -> None:
        """Run the network on a zoomed part of one frame, and remember its most confident false alarms."""
        index = int(rng.integers(len(self.frames)))
        scene = self._scene(index)
        size = np.array(scene.image.shape[::-1])
        extent = np.minimum(SEARCHED_SIDE / MAX_ZOOM ** rng.uniform(-1, 1, 2), size).astype(int)
        corner = rng.integers(size - extent, endpoint=True)
        image, truth = scene.square(corner, extent, SEARCHED_SIDE)
        tile = torch.from_numpy(image)[None, None].to(self.mistakes.device)
        chances = self.detector.eval().chances(tile)[0, 0].cpu().numpy()
        self.detector.train()
        points = strongest_peaks(chances, truth, 3)
        points = corner + points[chances[points[:, 1], points[:, 0]] > 0.2] * extent // SEARCHED_SIDE
        found = self.mistakes.new_tensor(np.column_stack([np.full(len(points), index), points]))
        self.mistakes = torch.cat([found, self.mistakes])[:KEPT_MISTAKES]

    def _any_scene(self, rng: np.random.Generator) -> Scene:
        return self._scene(int(rng.integers(len(self.frames))))

    def _scene(self, index: int) -> Scene:
        frame = self.frames[index]
        if frame not in self.scenes:
            self.scenes[frame] = Scene.of(frame)
        return self.scenes[frame]
