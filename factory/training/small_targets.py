"""How a detector of small targets is fitted."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch

from factory.detectors.small_targets import SmallTargetDetector
from factory.labels.model import Category
from factory.sample import Sample
from factory.settings.detector import MSHNET_EPOCHS, PRESETS, DetectorSettings, with_defaults
from factory.training.method import Batch, Method, Phase
from factory.training.rates import warm_cosine
from factory.training.target_windows import Scene, Window, aimed_window, published_window

WARM_UP = 6 / MSHNET_EPOCHS
ON_CLUTTER, ANYWHERE = 0.3, 0.05  # the shares of windows that are not aimed at a target
ON_REAL = (0.3, 0.9)  # how often a frame's real targets are preferred to its implants, first and last


class SmallTargetMethod(Method):
    """`mshnet` trains as published, unless its window is made smaller: small windows have to be aimed."""

    def __init__(
        self, settings: DetectorSettings, categories: Sequence[Category], frames: Sequence[Sample]
    ) -> None:
        super().__init__()
        self.settings = with_defaults(settings)
        self.steps = self.settings.steps
        self.frames = frames
        self.scenes: WeakKeyDictionary[Sample, Scene] = WeakKeyDictionary()
        self.detector = SmallTargetDetector(self.settings, categories)

    def phases(self) -> list[Phase]:
        network, rate = self.detector.network, self.settings.rate
        if self.detector.published:
            adagrad = torch.optim.Adagrad(network.parameters(), rate, foreach=True)
            return [Phase(network, adagrad, lambda batch: self.detector.losses(**batch))]
        adam = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
        return [
            Phase(
                network, adam, lambda batch: self.detector.losses(**batch), warm_cosine(self.steps), clip=1.0
            )
        ]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        progress = step / self.steps
        windows = [self._window(progress, rng) for _ in range(self.settings.batch)]
        images, truth = (torch.from_numpy(np.stack(maps)[:, None]) for maps in zip(*windows, strict=True))
        return {"images": images, "truth": truth, "warm_up": self.detector.published and progress < WARM_UP}

    def finish(self, rng: np.random.Generator) -> SmallTargetDetector:
        return self.detector

    def _window(self, progress: float, rng: np.random.Generator) -> Window:
        scene, side = self._scene(rng), self.detector.window
        if self.detector.published and side == PRESETS["mshnet"].window:
            return published_window(scene, side, rng)
        choice = rng.random() if self.settings.loss == "pooled" else 1.0
        prefers_real = rng.random() < np.interp(progress, (0, 1), ON_REAL)
        aims = (
            scene.real if len(scene.real) and (prefers_real or not len(scene.implanted)) else scene.implanted
        )
        if choice < ANYWHERE:
            aims = rng.uniform(0, scene.image.shape[::-1], (1, 2))
        elif choice < ANYWHERE + ON_CLUTTER or not len(aims):
            scene = max(scene, self._scene(rng), self._scene(rng), key=lambda drawn: drawn.clutter_strength)
            aims = scene.clutter[: rng.integers(len(scene.clutter)) + 1]
        return aimed_window(scene, rng.choice(aims), side, rng)

    def _scene(self, rng: np.random.Generator) -> Scene:
        frame = self.frames[int(rng.integers(len(self.frames)))]
        if frame not in self.scenes:
            self.scenes[frame] = Scene.of(frame)
        return self.scenes[frame]
