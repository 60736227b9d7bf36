"""The data card: a release's README, for someone who has never heard of this program."""

import re
from collections.abc import Iterable, Sequence

import yaml

from factory.exports.coco import CocoExport
from factory.output import snippets
from factory.release.manifest import Manifest, Release
from factory.release.schema import MODEL_LABELLED
from factory.release.scores import score_table

COLUMNS = """\
| column | content |
| --- | --- |
| `id`, `source_id`, `variant` | the row, the image that it was made from, and which variant of that it is |
| `image`, `width`, `height` | {pixels}, and its size |
| `semantic` | a gray PNG of category ids: 0 is background, {ignore_id} is void or crowd; null without masks |
| `objects` | `category_id`, `bbox` (pixel x, y, width, height), `area`, `iscrowd`, RLE `segmentation` |
| `panoptic`, `segments` | a COCO panoptic PNG (id = R + 256 G + 65536 B) and its segments, or null |
| `style`, `candidate`, `scores` | the style vector, its place among the candidates, and all their scores |
| `origin`, `source_hash`, `model_hash` | `synthetic` or not, and the hashes of what it was made from |
{further}
Variants of one image share its scene: keep rows with the same `source_id` on one side of any split."""


def data_card(release: Release) -> str:
    manifest = release.manifest
    files = [{"split": split, "path": f"data/{split}-*.parquet"} for split in manifest.splits()]
    header = yaml.safe_dump({"configs": [{"config_name": "default", "data_files": files}]}, sort_keys=False)
    sections = [
        f"---\n{header}---",
        f"# {manifest.kind.title}, release {release.folder.name}",
        *_contents(manifest),
        *_scores(manifest),
        *_reading(release),
        *_credits(manifest),
    ]
    return "\n\n".join(sections) + "\n"


def credits_page(release: Release) -> str:
    """For an export, which may travel without the release."""
    title = f"# {release.manifest.kind.title}, from release {release.folder.name}"
    return "\n\n".join([title, *_contents(release.manifest), *_credits(release.manifest)]) + "\n"


def _contents(manifest: Manifest) -> Iterable[str]:
    counts, real = manifest.counts, manifest.model_labelled
    yield manifest.summary()
    if manifest.translator["preset"] == "fast" and manifest.recipe["translator"].get("clutter"):
        yield "Unlabelled background may show walls, poles and trees that the translator made up."
    if real:
        yield (
            f"**It also holds {real} real frames of the target camera, model-labelled**: a detector trained "
            "on the synthetic rows made their labels, and nobody checked them. Their `origin` is "
            f"`{MODEL_LABELLED}`. Share this release only where those frames may go."
        )
    yield _table(("split", "rows"), manifest.rows_by_split().items())
    yield f"Labels: {', '.join(manifest.labels) or 'none'}."
    if "semantic" in manifest.labels and "boxes" not in manifest.labels:
        yield "A region of a mask may hold several objects, so `objects` and COCO's instances are empty."
    if manifest.recipe["source"]["instances"] == "blobs":
        yield "Each object is a connected region of a semantic mask, and may be several real objects."
    if manifest.categories:
        categories = ((c.id, c.name, "thing" if c.isthing else "stuff") for c in manifest.categories)
        yield _table(("id", "name", "kind"), categories)
    if manifest.rejects:
        yield f"{counts.rejected} of {counts.read} source items were rejected; `rejects.parquet` lists them."
        yield _table(("reason", "items"), manifest.rejects.items())
    if manifest.repairs:
        yield _table(("repaired on reading", "items"), manifest.repairs.items())


def _scores(manifest: Manifest) -> Iterable[str]:
    yield "## On the real sensor"
    if not manifest.scores:
        yield "Not measured: the recipe named no labelled real frames."
        return
    yield (
        "What a detector trained on each data set scores on real frames, from 0 to 100: the mean and "
        f"standard deviation of {manifest.recipe['evaluation']['seeds']} seeds. Test frames steer no choice."
    )
    for role, entry in manifest.scores.items():
        header, *rows = score_table(role, entry)
        yield _table(header, rows)


def _reading(release: Release) -> Iterable[str]:
    manifest = release.manifest
    yield "## Reading it"
    yield COLUMNS.format(
        ignore_id=manifest.ignore_id,
        pixels=manifest.kind.pixels.format(bits=manifest.recipe.get("sensor", {}).get("bits", 8)),
        further="".join(f"| `{name}` | {meaning} |\n" for name, meaning in manifest.columns.items()),
    )
    yield "Each snippet runs in this folder. pyarrow's `read_table` takes `data` as it is."
    for tool, code in snippets.TABLES.items():
        yield _snippet(
            tool, code.format(split="train" if "train" in manifest.splits() else manifest.splits()[0])
        )
    if "coco" in manifest.formats:
        export = CocoExport(release)
        yield _snippet("pycocotools", snippets.COCO.format(file=export.main_paths()[0]))
        yield f"Each {'shard' if export.sharded else 'split'} has its own files; ids are unique in all."
        if not export.loose_images:
            yield _snippet("COCO's image files are left out. This writes them", snippets.LOOSE_IMAGES)
    for folder, model in (("yolo", "yolo11n.pt"), ("yolo_seg", "yolo11n-seg.pt")):
        if folder in manifest.formats:
            yield _snippet("Ultralytics", snippets.YOLO.format(folder=folder, model=model))
    if "boxes" in manifest.labels and "yolo" not in manifest.formats:
        yield "For Ultralytics, `factory export . --format yolo --to FOLDER` writes a `data.yaml` and all."
    if "masks" in manifest.formats:
        yield "`masks/` has each split's `images/` and `masks/`, and `classes.txt`."
    if lost := [
        (name, what, count) for name, counts in manifest.lost.items() for what, count in counts.items()
    ]:
        yield _table(("format", "cannot hold", "count"), lost)


def _snippet(title: str, code: str) -> str:
    return f"{title}:\n\n```python\n{code}\n```"


def _credits(manifest: Manifest) -> Iterable[str]:
    yield "## Credits\n\nThe images and labels derive from the source data, whose terms still apply."
    info, licences = manifest.credits.get("info"), manifest.credits.get("licenses")
    if info and isinstance(info, dict):
        yield _table(("source", ""), info.items())
    if licences and isinstance(licences, list):
        named = (entry for entry in licences if isinstance(entry, dict))
        yield _table(
            ("licence", "address"), ((entry.get("name", ""), entry.get("url", "")) for entry in named)
        )
    for name, text in manifest.credits.get("documents", {}).items():
        # Indented, so that it stays text.
        yield f"The source's {_text(name)}:\n\n" + "\n".join(f"    {line}" for line in text.splitlines())


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(value: object) -> str:
    """Users' words stay words: no markup, links or line breaks."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str(value).split()))
