"""The other forms of a release, made from its Parquet shards."""

from collections.abc import Collection, Iterable, Mapping

from factory.exports.base import Export
from factory.exports.coco import CocoExport
from factory.exports.masks import MasksExport
from factory.exports.mosaic import MosaicExport
from factory.exports.yolo import YoloExport, YoloOutlineExport
from factory.release.manifest import Release

EXPORTS: Mapping[str, type[Export]] = {
    export.name: export for export in (CocoExport, YoloExport, YoloOutlineExport, MasksExport, MosaicExport)
}


def check_formats(formats: Iterable[str], kinds: Collection[str]) -> None:
    """Raise if one needs a kind of label that is not there."""
    for name in EXPORTS.keys() & set(formats):
        EXPORTS[name].check(kinds)


def own_exports(release: Release) -> list[Export]:
    """Those that lie in the release's folder."""
    return [export(release) for name, export in EXPORTS.items() if name in release.manifest.formats]
