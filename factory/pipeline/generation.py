"""Turning a source's items into shards, reusing all that earlier runs made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from factory import versions
from factory.engine.session import Session
from factory.engine.workers import Gpu
from factory.errors import FactoryError
from factory.inputs import Source
from factory.installation import code_version
from factory.memory import without_collection
from factory.pipeline.fitting import Model, gpu_use, own_settings
from factory.plugins import Plugin, read_stages
from factory.release.manifest import Release
from factory.release.rows import ignore_id_for
from factory.seeds import digest
from factory.settings.presets import CONTROLS
from factory.settings.recipe import Recipe
from factory.sources import Reader
from factory.storage import Location
from factory.threads import use_threads
from factory.units.index import EXAMPLES, Index
from factory.units.plan import Planner, Unit
from factory.units.worker import Producer, RowMaker, UnitWorker

ROUNDS = 3


@dataclass(frozen=True)
class Production:
    """How items become rows. `build` takes a device, and `settings` covers all but the items themselves."""

    items: pa.Table
    reader: Reader
    build: Callable[[str], Producer]
    settings: str
    ignore_id: int
    variants: int
    use: Gpu

    @property
    def maker(self) -> Callable[[str], RowMaker]:
        """It takes a device, and leaves the items behind when it goes to a worker."""
        return partial(
            RowMaker, self.settings, reader=self.reader, build=self.build, ignore_id=self.ignore_id
        )


def translation(
    recipe: Recipe, source: Source, items: pa.Table, model: Model, shown: int = EXAMPLES
) -> Production:
    """`items` are the source's, identified. The report shows the lowest keys, which seldom change."""
    ignore_id, stages = ignore_id_for(source.categories), read_stages(recipe.plugins)
    choices = recipe.seed, recipe.geometry, recipe.styles, recipe.select, own_settings(model.settings)
    finish = recipe.sensor, [stage.hash for stage in stages]
    usable = items.select(["key", "source_id"]).filter(pc.is_null(items["reason"]))
    lowest = pc.select_k_unstable(usable["key"], shown, [("key", "ascending")])
    names = frozenset(usable["source_id"].take(lowest).to_pylist())
    return Production(
        items=items,
        reader=source.reader,
        build=partial(_translation, recipe, model, stages, names),
        settings=digest(versions.ROWS, source.reader.fingerprint, ignore_id, model.hash, choices, finish),
        ignore_id=ignore_id,
        variants=1 if model.settings.preset in CONTROLS and not model.plugin else recipe.styles.keep,
        use=gpu_use(model.settings),
    )


@without_collection()
def _translation(
    recipe: Recipe, model: Model, stages: tuple[Plugin, ...], shown: frozenset[str], device: str
) -> Producer:
    from factory.pipeline.producing import Translation
    from factory.presets import load_translator
    from factory.stages.synthesise import Synthesiser

    use_threads(1)
    translator = load_translator(model.settings, model.weights, device, model.plugin)
    return Translation(Synthesiser(recipe, translator, model.hash, stages), shown)


def _worker(maker: Callable[[str], RowMaker], index: Index, code: str, device: str) -> UnitWorker:
    return UnitWorker(maker(device), index, code)


@dataclass(frozen=True, eq=False)
class Generation:
    """`published` are the sound shards of recent releases. Each `settings` has its own index in `folder`."""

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

    def plan(self, *, first: bool = True) -> tuple[pa.Table, list[Unit]]:
        """The items' last outcomes, and the units left to do. Only a run's first plan checks the shards."""
        made = self.production
        earlier = self.index.outcomes(made.items)
        stored = {**self.index.sound_shards(), **self.published} if first else self.stored_shards()
        planner = Planner(made.items, earlier, stored, code_version())
        return earlier, planner.units(made.variants, self.shard_images, retry=first)

    def run(self, session: Session, title: str) -> pa.Table:
        """The outcome of each item."""
        with session.tally.timing("plan", len(self.production.items)):
            outcomes, units = self.plan()
        column = outcomes.schema.get_field_index("reused")
        outcomes = outcomes.set_column(column, "reused", pc.is_valid(outcomes["shard"]))
        build = partial(_worker, self.production.maker, self.index, code_version())
        # A worker that outlived its run may have added outcomes too, so they count only once they add up.
        for _ in range(ROUNDS):
            if not units:
                break
            session.confirm()
            self.index.replace(outcomes)
            del outcomes
            session.map(title, build, units, sum(unit.size for unit in units), self.production.use)
            outcomes, units = self.plan(first=False)
        if units:
            raise FactoryError(f"finished work keeps vanishing from {self.folder}; what else uses it?")
        return outcomes

    def tidy(self, outcomes: pa.Table, published: Release) -> None:
        """Drop other settings' work, and the shards that the release now holds or that nothing refers to."""
        if self.index.has_additions():
            self.index.replace(outcomes)
        held = {shard.sha256 for shard in published.manifest.shards}
        self.index.discard_shards(keep=set(pc.unique(outcomes["shard"]).to_pylist()) - held)
        for name in self.folder.children():
            if name != self.production.settings and (self.folder / f"{name}/index.parquet").is_file():
                (self.folder / name).delete()
