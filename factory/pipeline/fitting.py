"""Finding the recipe's translator: given, kept from an earlier run, or fitted now."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from factory import versions
from factory.engine.session import Session
from factory.engine.workers import Gpu
from factory.errors import InputError
from factory.evaluation.real import Prints
from factory.inputs import Source
from factory.inputs.roles import camera, refuse_false_colour, split_or_all, training_frames, training_items
from factory.isolation import sandboxed
from factory.pipeline.leaks import Seen
from factory.plugins import Plugin, read_translator
from factory.sample import Sample
from factory.seeds import digest
from factory.settings.presets import PRESETS
from factory.settings.recipe import Recipe
from factory.settings.translator import OwnSettings, TranslatorSettings
from factory.sources.frames import Frames
from factory.storage import Location, locate
from factory.training.history import SNAPSHOTS, History
from factory.workspace import KEPT

WEIGHTS, SUSPECT = "weights.safetensors", "suspect"


@dataclass(frozen=True)
class Model:
    settings: TranslatorSettings
    weights: Location | None = None
    plugin: Plugin | None = None

    @property
    def name(self) -> str:
        return self.plugin.name if self.plugin else self.settings.preset

    @cached_property
    def hash(self) -> str:
        """The weights file's SHA-256, or else a hash of the plugin and its weights, or of the settings."""
        if self.plugin:
            return digest(self.plugin.hash, self.weights.sha256()) if self.weights else self.plugin.hash
        return self.weights.sha256() if self.weights else digest(own_settings(self.settings))

    def ready(self) -> Model:
        """Unlike a `Fit`, it always is."""
        return self

    def ensure(self, session: Session) -> Model:
        return self


def own_settings(settings: TranslatorSettings) -> dict[str, Any]:
    """The keys that describe a translator, without those that say where it comes from."""
    origins = ("weights", "refit", "backbone_weights")
    return {name: value for name, value in asdict(settings).items() if name not in origins}


def fitted_settings(settings: TranslatorSettings) -> dict[str, Any]:
    return {name: value for name, value in own_settings(settings).items() if name not in settings.after_fit}


def gpu_use(settings: TranslatorSettings) -> Gpu:
    return Gpu.IF_PRESENT if settings.needs_fit else Gpu.ON_REQUEST


def find_translator(
    recipe: Recipe, source: Source, target: Source | None, work: Location, held_out: Sequence[Prints] = ()
) -> Model | Fit:
    settings, plugin = recipe.translator, read_translator(recipe)
    if plugin and not isinstance(settings, OwnSettings):
        return Model(settings, plugin=plugin)
    if not plugin and recipe.source.kind not in settings.reads:
        fitting = ", ".join(name for name, preset in PRESETS.items() if recipe.source.kind in preset.reads)
        raise InputError(
            f"`{settings.preset}` takes no source of the kind `{recipe.source.kind}`; set translator.preset "
            f"to one of {fitting}, or source.kind={settings.reads[0]}"
        )
    if settings.weights is not None:
        return Model(settings, locate(settings.weights), plugin)
    if target is None and settings.learns_from == "target":
        raise InputError(
            f"`{settings.preset}` learns from real frames; set target.path or translator.weights"
        )
    if not settings.learns(has_target=target is not None):
        return Model(settings)
    fit = Fit(recipe, source, target, work, plugin, held_out)
    if target and fit.ready() is None:
        with sandboxed():
            refuse_false_colour(target)
    return fit


def fit_key(recipe: Recipe, plugin: Plugin | None = None) -> str:
    """Covers all that makes a kept fit wrong, which new frames alone do not. A file counts by its content."""
    source, translator = recipe.source, recipe.translator
    files = source.side_files()
    further = [
        _content(f"source.{key}", files[key]) if key in files else getattr(source, key)
        for key in source.fit_keys
    ]
    if translator.learns_from == "source":  # another folder is then another sensor, or another site
        further.append(camera(source))
    if backbone := getattr(translator, "backbone_weights", None):
        further.append(_content("translator.backbone_weights", backbone))
    if plugin:
        further.append(plugin.hash)
    scale = recipe.geometry.short_side, recipe.geometry.size
    return digest(
        versions.FITS, fitted_settings(translator), recipe.seed, scale, camera(recipe.target), *further
    )


def _content(key: str, path: str) -> str:
    if not (file := locate(path)).is_file():
        raise InputError(f"{key}: there is no file {file}; correct the path")
    return file.recorded_sha256()


class Fit:
    """A fit is kept until its key changes or it may have seen `held_out`, as a new one changes every row."""

    def __init__(
        self,
        recipe: Recipe,
        source: Source,
        target: Source | None,
        work: Location,
        plugin: Plugin | None = None,
        held_out: Sequence[Prints] = (),
    ) -> None:
        self.recipe, self.work, self.plugin, self.held_out = recipe, work, plugin, held_out
        self.imitated = {"target": split_or_all(target, "train")} if target else {}
        if recipe.translator.learns_from == "source":
            self.imitated["source"] = training_items(recipe, source)
        self.folder = work / f"fits/{fit_key(recipe, plugin)}"
        frames, self.data = training_frames(recipe, source, target)
        if target and self.ready() is None:
            recipe.translator.check_names(frames["source"].names, frames["target"].names)
        self.job = TranslatorJob(
            recipe, frames["source"], frames.get("target", ()), self.folder / "fitting", plugin
        )

    def ready(self) -> Model | None:
        """The kept translator, unless a fit is due."""
        if not (sha256 := self._kept()) or self._is_outdated(self.folder / KEPT) or self._may_leak():
            return None
        weights = self._stored(sha256)
        return Model(self.recipe.translator, weights, self.plugin) if weights.is_file() else None

    def distrust(self) -> None:
        """The inputs hold held-out frames, so a fit of them must not outlive their removal."""
        if self.folder.is_dir():
            (self.folder / SUSPECT).write(b"")

    def ensure(self, session: Session) -> Model:
        """The inputs must have been searched for the held-out frames."""
        if self._may_leak():
            session.console.say(
                f"Frames that the translator was fitted on have left {' or '.join(self.imitated)}, and may "
                "now be held out, so it is fitted again. If they are not, "
                f"translator.weights={self._stored(self._kept())} keeps it."
            )
        model = self.ready() or self._fit(session)
        Seen.by_model(self.work, self._kept()).clear(self.held_out)
        if changed := self._changed(self.folder / KEPT):
            session.console.say(
                f"{' and '.join(changed)} changed since the translator was fitted. It is kept, "
                "as a new one changes every row; translator.refit=true fits it again."
            )
        return model

    def _fit(self, session: Session) -> Model:
        folder, history = self.job.folder, History(self.job.folder)
        # A long fit goes on from its checkpoint even if frames have come or gone since it began.
        began, seen = folder / "began.json", Seen(folder / "seen")
        if not began.is_file() or self._is_outdated(began) or seen.may_hold(self.held_out, self.imitated):
            folder.delete()
            began.write(json.dumps({"data": self.data}).encode())
        seen.add(self.imitated)
        seen.clear(self.held_out)
        if not (folder / WEIGHTS).is_file():
            steps = own_settings(self.recipe.translator)["steps"]
            with session.tally.timing("fit"):
                use = gpu_use(self.recipe.translator)
                session.train("Fitting the translator", [self.job], steps, history.step, use=use)
        sha256 = (folder / WEIGHTS).sha256()
        (folder / WEIGHTS).copy_to(self._stored(sha256))
        for name in (folder / SNAPSHOTS).children():
            (folder / SNAPSHOTS / name).copy_to(self.work / f"models/{sha256}.{SNAPSHOTS}/{name}")
        history.file.copy_to(self.work / f"models/{sha256}.losses.json")
        seen.copy_to(Seen.by_model(self.work, sha256))
        (self.folder / KEPT).write(json.dumps(json.loads(began.read()) | {"sha256": sha256}).encode())
        (self.folder / SUSPECT).delete()
        folder.delete()
        return Model(self.recipe.translator, self._stored(sha256), self.plugin)

    def _kept(self) -> str:
        """The hash of the kept weights, if there are any."""
        return str(json.loads(record.read())["sha256"]) if (record := self.folder / KEPT).is_file() else ""

    def _may_leak(self) -> bool:
        sha256 = self._kept()
        return bool(sha256) and Seen.by_model(self.work, sha256).may_hold(self.held_out, self.imitated)

    def _changed(self, record: Location) -> list[str]:
        return [role for role, data in json.loads(record.read())["data"].items() if data != self.data[role]]

    def _is_outdated(self, record: Location) -> bool:
        return bool(self._changed(record)) and (
            self.recipe.translator.refit or (self.folder / SUSPECT).is_file()
        )

    def _stored(self, sha256: str) -> Location:
        return self.work / f"models/{sha256}.safetensors"


@dataclass(frozen=True)
class TranslatorJob:
    recipe: Recipe
    source: Frames
    target: Sequence[Sample]
    folder: Location
    plugin: Plugin | None

    def __call__(self, device: str) -> None:
        from factory.models.tensors import save_tensors
        from factory.presets import build_method
        from factory.training.loop import fit, rank

        settings = self.recipe.translator
        translator = fit(
            lambda: build_method(settings, self.source, self.target, self.plugin),
            seed=self.recipe.seed,
            device=device,
            folder=self.folder,
            checkpoint_seconds=self.recipe.compute.checkpoint_seconds,
        )
        if rank() == 0:
            save_tensors(
                self.folder / WEIGHTS, translator.state_dict(), {"translator": fitted_settings(settings)}
            )
