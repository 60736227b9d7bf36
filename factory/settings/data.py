"""The recipe's inputs, and what happens to their classes and geometry."""

from dataclasses import dataclass
from typing import Literal

from factory.settings.fields import key


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    path: str | None = key(None, "A folder or an annotation file.")
    images: str | None = key(None, "The image folder, where it is not evident.")
    format: Literal["masks", "coco", "coco_panoptic", "images"] | None = key(
        None, "The layout, where it is not evident."
    )
    include: str | None = key(None, "A glob on each image's path inside the image folder, such as `*D.jpg`.")
    instances: Literal["labelled", "blobs"] = key(
        "labelled", "`blobs` presents each 8-connected region of a semantic mask as one object."
    )


@dataclass(frozen=True, kw_only=True)
class SourceSettings(InputSettings):
    classes: tuple[str, ...] | None = key(None, "Keep only these classes.")
    others: Literal["background", "void"] = key("background", "What the other classes' pixels become.")
    drop_empty: bool = key(False, "Reject the images that show no kept class.")


@dataclass(frozen=True, kw_only=True)
class ClassSettings:
    map: dict[str, str] = key(dict, "Renames and merges classes on every side, such as `{truck: car}`.")


@dataclass(frozen=True, kw_only=True)
class GeometrySettings:
    short_side: int | None = key(None, "Scale each image so that its short side has this length.", ge=16)
    size: tuple[int, int] | None = key(None, "Scale each image to exactly `[width, height]`.")
    crop: tuple[int, int] | None = key(None, "Then cut a random `[width, height]` window for each variant.")
    flip: float = key(0.0, "The chance that a variant is mirrored left to right.", ge=0, le=1)
