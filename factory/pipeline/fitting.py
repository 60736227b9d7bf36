"""Finding the recipe's translator: given, kept from an earlier run, or fitted now."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from factory import versions
from factory.engine.session import Session
from factory.errors import InputError
from factory.pipeline.inputs import camera, fingerprint, split_or_all, training_items
from factory.seeds import digest
from factory.settings.presets import CONTROLS, NEED_FITTING
from factory.settings.recipe import Recipe
from factory.settings.translator import TranslatorSettings
from factory.sources import Source
from factory.sources.frames import Frames
from factory.storage import Location, locate
from factory.training.history import History

WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class Model:
    settings: TranslatorSettings
    weights: Location | None = None

    @cached_property
    def hash(self) -> str:
        """The weights file's SHA-256, or without weights a hash of the settings."""
        return self.weights.sha256() if self.weights else digest(own_settings(self.settings))


def own_settings(settings: TranslatorSettings) -> dict[str, Any]:
    """The keys that describe a translator, without those that say where it comes from."""
    return {name: value for name, value in asdict(settings).items() if name not in ("weights", "refit")}


class Fitting:
    """A fit is kept until its settings or `target.path` change, since a new one changes every row."""

    def __init__(self, recipe: Recipe, source: Source, target: Source | None, work: Location) -> None:
        self.recipe, self.work = recipe, work
        settings = recipe.translator
        self.model: Model | None = None  # None while a fit is due
        self.changed: list[str] = []
        self._suspect: Location | None = None
        if settings.weights is not None:
            self.model = Model(settings, locate(settings.weights))
        elif settings.preset in CONTROLS or (target is None and settings.preset not in NEED_FITTING):
            self.model = Model(settings)
        elif target is None:
            raise InputError(
                f"`{settings.preset}` learns from real frames; set target.path or translator.weights"
            )
        else:
            self._look_up(source, target)

    def _look_up(self, source: Source, target: Source) -> None:
        recipe = self.recipe
        inputs = {"source": source, "target": target}
        items = {"source": training_items(recipe, source), "target": split_or_all(target, "train")}
        self.frames = {role: Frames(inputs[role].reader, items[role], recipe.geometry) for role in inputs}
        self._data = {role: fingerprint(table, "source_id", "stamp") for role, table in items.items()}
        scale = recipe.geometry.short_side, recipe.geometry.size
        key = digest(versions.FITS, own_settings(recipe.translator), recipe.seed, scale, camera(recipe))
        self._record, self._suspect = self.work / f"fits/{key}/kept.json", self.work / f"fits/{key}/suspect"
        if self._record.is_file():
            kept = json.loads(self._record.read())
            self.changed = [role for role in inputs if kept["data"][role] != self._data[role]]
            weights = self._stored(kept["sha256"])
            if weights.is_file() and not (self.changed and self._may_refit()):
                self.model = Model(recipe.translator, weights)

    def _may_refit(self) -> bool:
        return self.recipe.translator.refit or (self._suspect is not None and self._suspect.is_file())

    def distrust(self) -> None:
        """The inputs hold held-out frames, so a fit of them must not outlive their removal."""
        if self._suspect is not None and self._suspect.parent.is_dir():
            self._suspect.write(b"")

    def ensure(self, session: Session) -> Model:
        if self.model is not None:
            if self.changed:
                session.console.say(
                    f"{' and '.join(self.changed)} changed since the translator was fitted. It is kept, "
                    "as a new one changes every row; translator.refit=true fits it again."
                )
            return self.model

        job = TranslatorJob(self.recipe, **self.frames, folder=self._record.parent / "fitting")
        # A long fit goes on from its checkpoint even if frames have come or gone since it began.
        began = job.folder / "data.json"
        if not began.is_file() or (self._may_refit() and json.loads(began.read()) != self._data):
            job.folder.delete()
            began.write(json.dumps(self._data).encode())
        if not (job.folder / WEIGHTS).is_file():
            steps, history = own_settings(self.recipe.translator)["steps"], History(job.folder)
            session.train("Fitting the translator", [job], steps, history.step)
        sha256 = (job.folder / WEIGHTS).sha256()
        (job.folder / WEIGHTS).copy_to(self._stored(sha256))
        History(job.folder).file.copy_to(self.work / f"models/{sha256}.losses.json")
        self._record.write(json.dumps({"sha256": sha256, "data": json.loads(began.read())}).encode())
        (self._record.parent / "suspect").delete()
        job.folder.delete()
        return Model(self.recipe.translator, self._stored(sha256))

    def _stored(self, sha256: str) -> Location:
        return self.work / f"models/{sha256}.safetensors"


@dataclass(frozen=True)
class TranslatorJob:
    recipe: Recipe
    source: Frames
    target: Frames
    folder: Location

    def __call__(self, device: str) -> None:
        from factory.training.checkpoint import save_tensors
        from factory.training.loop import fit, rank
        from factory.translators.presets import METHODS

        settings = self.recipe.translator
        translator = fit(
            lambda: METHODS[settings.preset](settings, self.source, self.target),
            seed=self.recipe.seed,
            device=device,
            folder=self.folder,
            checkpoint_seconds=self.recipe.compute.checkpoint_seconds,
        )
        if rank() == 0:
            save_tensors(
                self.folder / WEIGHTS, translator.state_dict(), {"translator": own_settings(settings)}
            )
