"""One colour GeoTIFF per SAR scene, put together from its tiles."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from factory.errors import InputError
from factory.exports.base import Export, File, Part, parts_of
from factory.installation import require_extra
from factory.release.manifest import Release
from factory.release.shards import Row
from factory.sar.tiling import GEO, TILE, VALID
from factory.storage import Location

# From a mosaic's file and its first row to what is done with each of its rows.
Visitor = Callable[[Location, Row], AbstractContextManager[Callable[[Row], Any]]]


class MosaicExport(Export):
    """A scene's tiles may lie in any shards, so all is written at the end."""

    name = "mosaic"
    needs = "tiles"

    def __init__(self, release: Release, folder: Location | None = None) -> None:
        super().__init__(release, folder)
        if any(self.manifest.recipe.get("geometry", {}).values()):
            raise InputError(
                "`mosaic` needs tiles as they lie in their scene; make a release without the `geometry` keys"
            )

    def row_files(self, part: Part, lost: Counter[str]) -> Iterator[File]:
        lost["objects"] += part.shard.objects
        return iter(())

    def main_paths(self) -> list[str]:
        return sorted({path for path, _ in self._rows()})

    def finish(self) -> None:
        require_extra("sar", "rasterio")
        from factory.sar.geotiff import writing

        self._visit(writing)

    def problems(self, part: Part | None) -> Iterator[str]:
        if part is None:
            require_extra("sar", "rasterio")
            from factory.sar.geotiff import comparing

            for path in self._visit(comparing):
                yield f"{self.name}/{path}: missing, or differs from the shards"

    def _visit(self, visitor: Visitor) -> list[str]:
        """A file stays open from its first row to its last. Returns those for which a row gave True."""
        left, flagged = Counter(path for path, _ in self._rows()), set()
        visits: dict[str, tuple[ExitStack, Callable[[Row], Any]]] = {}
        with ExitStack() as unfinished:
            for path, row in self._rows("image", GEO, VALID):
                if path not in visits:
                    stack = unfinished.enter_context(ExitStack())
                    visits[path] = stack, stack.enter_context(visitor(self.folder / path, row))
                if visits[path][1](row):
                    flagged.add(path)
                left[path] -= 1
                if not left[path]:
                    visits.pop(path)[0].close()
        return sorted(flagged)

    def _rows(self, *columns: str) -> Iterator[tuple[str, Row]]:
        # `val_fraction` deals a scene's tiles to two splits.
        is_dealt = self.manifest.recipe["output"].get("val_fraction")
        for part in parts_of(self.release):
            for row in self.rows(part, TILE, *columns):
                scene = row[TILE]["scene"]
                name = scene if scene.lower().endswith((".tif", ".tiff")) else f"{scene}.tif"
                yield name if is_dealt else f"{part.shard.split}/{name}", row
