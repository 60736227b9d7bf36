"""Turning a source's items into shards, reusing all that earlier runs made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from factory import versions
from factory.engine.session import Session
from factory.pipeline.fitting import Model, own_settings
from factory.release.index import Index
from factory.release.manifest import Release
from factory.release.plan import Unit, identify, plan_units
from factory.release.rows import ignore_id_for
from factory.release.worker import Producer, UnitWorker
from factory.seeds import digest
from factory.settings.recipe import Recipe
from factory.sources import Reader, Source
from factory.storage import Location


@dataclass(frozen=True)
class Production:
    """How items become rows. `build` takes a device, and `settings` covers all but the items themselves."""

    items: pa.Table
    reader: Reader
    build: Callable[[str], Producer]
    settings: str
    ignore_id: int
    variants: int

    def worker(self, index: Index, device: str) -> UnitWorker:
        return UnitWorker(self.reader, self.build(device), index, self.settings, self.ignore_id)


def translation(recipe: Recipe, source: Source, model: Model) -> Production:
    ignore_id = ignore_id_for(source.categories)
    choices = recipe.seed, recipe.geometry, recipe.styles, recipe.select, own_settings(model.settings)
    return Production(
        items=identify(source.items, "source", recipe.output.val_fraction),
        reader=source.reader,
        build=partial(_synthesiser, recipe, model),
        settings=digest(versions.ROWS, source.reader.fingerprint, ignore_id, model.hash, choices),
        ignore_id=ignore_id,
        variants=recipe.styles.keep,
    )


def _synthesiser(recipe: Recipe, model: Model, device: str) -> Producer:
    from factory.stages.synthesise import Synthesiser
    from factory.threads import use_threads
    from factory.translators.presets import load_translator

    use_threads(1)
    translator = load_translator(model.settings, model.weights).to(device)
    return Synthesiser(recipe, translator, model.hash)


@dataclass(frozen=True, eq=False)
class Generation:
    """`published` are the latest release's sound shards. Each `settings` has its own index in `folder`."""

    production: Production
    folder: Location
    published: Mapping[str, Location]
    shard_images: int | None

    @property
    def index(self) -> Index:
        return Index(self.folder / self.production.settings)

    def stored_shards(self) -> dict[str, Location]:
        """Where each shard can be found, by checksum."""
        return {**self.index.waiting_shards(), **self.published}

    def plan(self) -> tuple[pa.Table, list[Unit]]:
        """The items' last outcomes, and the units left to do."""
        items = self.production.items
        earlier = self.index.outcomes(items)
        waiting = {
            sha256: file for sha256, file in self.index.waiting_shards().items() if file.sha256() == sha256
        }
        stored = {**waiting, **self.published}
        return earlier, plan_units(items, earlier, stored, self.production.variants, self.shard_images)

    def run(self, session: Session, title: str) -> pa.Table:
        """The outcome of each item."""
        earlier, units = self.plan()
        column = earlier.schema.get_field_index("reused")
        self.index.replace(earlier.set_column(column, "reused", pc.is_valid(earlier["shard"])))
        total = sum(len(unit.items) for unit in units)
        # Only the units carry items to the workers.
        shared = replace(self.production, items=self.production.items.schema.empty_table())
        session.map(title, partial(shared.worker, self.index), units, total)
        outcomes = self.index.outcomes(self.production.items)
        self.index.replace(outcomes)
        return outcomes

    def tidy(self, outcomes: pa.Table, published: Release) -> None:
        """Drop other settings' work, and the shards that the release now holds or that nothing refers to."""
        held = {shard.sha256 for shard in published.manifest.shards}
        self.index.discard_shards(keep=set(pc.unique(outcomes["shard"]).to_pylist()) - held)
        for name in self.folder.children():
            if name != self.production.settings and (self.folder / f"{name}/index.parquet").is_file():
                (self.folder / name).delete()
