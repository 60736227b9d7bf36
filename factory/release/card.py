"""The data card: a release's README, for someone who has never heard of this program."""

import re
from collections.abc import Iterable, Sequence

import yaml

from factory.evaluation.scores import score_table
from factory.release.coco import CocoExport
from factory.release.manifest import Manifest, Release
from factory.release.schema import MODEL_LABELLED

READING = """\
## Reading it

```python
from datasets import load_dataset

rows = load_dataset("parquet", data_files="data/{split}-*.parquet", split="train")
```

pyarrow and `ray.data.read_parquet` take the `data` folder as it is.

| column | content |
| --- | --- |
| `id`, `source_id`, `variant` | the row, the image that it was made from, and which variant of that it is |
| `image`, `width`, `height` | a gray PNG and its size |
| `semantic` | a gray PNG of category ids: 0 is background, {ignore_id} is void or crowd; null without masks |
| `objects` | `category_id`, `bbox` (pixel x, y, width, height), `area`, `iscrowd`, RLE `segmentation` |
| `panoptic`, `segments` | a COCO panoptic PNG (id = R + 256 G + 65536 B) and its segments, or null |
| `style`, `candidate`, `scores` | the style vector, its place among the candidates, and all their scores |
| `origin`, `source_hash`, `model_hash` | `synthetic` or not, and the hashes of what it was made from |

Variants of one image share its scene: keep rows with the same `source_id` on one side of any split."""

LOOSE_IMAGES = """\
The image files are left out. This writes them:

```python
from pathlib import Path

import pyarrow.parquet as pq

for shard in Path("data").glob("*.parquet"):
    split = shard.stem.rpartition("-")[0]
    for row in pq.read_table(shard, columns=["image", "panoptic"]).to_pylist():
        for folder, cell in (("images", row["image"]), ("panoptic", row["panoptic"])):
            if cell:
                Path("coco", split, folder).mkdir(exist_ok=True)
                Path("coco", split, folder, cell["path"]).write_bytes(cell["bytes"])
```"""


def data_card(release: Release) -> str:
    manifest = release.manifest
    files = [{"split": split, "path": f"data/{split}-*.parquet"} for split in manifest.splits()]
    header = yaml.safe_dump({"configs": [{"config_name": "default", "data_files": files}]}, sort_keys=False)
    sections = [
        f"---\n{header}---",
        f"# Synthetic thermal data set, release {release.folder.name}",
        *_contents(manifest),
        *_scores(manifest),
        READING.format(split=manifest.splits()[0], ignore_id=manifest.ignore_id),
        *_coco(release),
        *_credits(manifest),
    ]
    return "\n\n".join(sections) + "\n"


def _contents(manifest: Manifest) -> Iterable[str]:
    counts, real = manifest.counts, manifest.model_labelled
    yield (
        f"{counts.rows - real} images, made by the `{manifest.translator['preset']}` translator from "
        f"{counts.written - real} visible-light images, whose labels they carry. "
        "Gray levels are plausible, not measured."
    )
    if manifest.recipe["translator"].get("clutter"):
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


def _coco(release: Release) -> Iterable[str]:
    if "coco" in release.manifest.formats:
        export = CocoExport(release.folder, release.manifest)
        names = " and ".join(f"`{export.file(export.parts()[0], kind)}`" for kind in export.kinds)
        each = "shard" if export.sharded else "split"
        yield f"## COCO\n\nEach {each} has COCO annotations, as in {names}, with ids unique in the release."
        if not export.loose_images:
            yield LOOSE_IMAGES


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


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(value: object) -> str:
    """Users' words stay words: no markup, links or line breaks."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str(value).split()))
