"""The recipe's inputs, and what happens to their classes and geometry."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Literal

from factory.settings.fields import key

MIN_SIDE = 16
Layout = Literal[
    "masks",
    "coco",
    "coco_panoptic",
    "yolo",
    "voc_boxes",
    "voc_masks",
    "parquet",
    "release",
    "video",
    "images",
]


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    path: str | None = key(None, "A folder or an annotation file, local or `s3://`.")
    images: str | None = key(None, "The image folder, where it is not evident.")
    format: Layout | None = key(None, "The layout, where it is not evident.")
    every: int = key(1, "Of a video, take every this many frames.", ge=1)
    boxes: Literal["xywh", "xyxy"] | None = key(None, "The order of COCO's or Parquet's boxes, if in doubt.")
    include: str | None = key(None, "A glob on each image's path inside the image folder, such as `*D.jpg`.")
    instances: Literal["labelled", "blobs"] = key(
        "labelled", "`blobs` presents each 8-connected region of a semantic mask as one object."
    )
    label_frame: Literal["upright", "stored"] = key(
        "upright", "Whether labels were drawn after or before the EXIF rotation, where sizes do not tell."
    )


@dataclass(frozen=True, kw_only=True)
class SourceSettings(InputSettings):
    """Each kind of source has a subclass, which adds its keys and says what its releases are."""

    # For the data card. `summary` may use {rows}, {items} and {preset}.
    title: ClassVar[str] = "Synthetic thermal data set"
    summary: ClassVar[str] = (
        "{rows} images, made by the `{preset}` translator from {items} visible-light images, "
        "whose labels they carry. Gray levels are plausible, not measured."
    )
    pixels: ClassVar[str] = "a gray PNG of {bits} bits"
    colour_target: ClassVar[bool] = False
    takes_sensor: ClassVar[bool] = True  # whether the `sensor` model of an infrared camera applies
    recipe: ClassVar[str] = "rgb_to_thermal"  # the shipped one
    changes_held_out: ClassVar[bool] = True  # false where the source is real data of the sensor itself
    fit_keys: ClassVar[tuple[str, ...]] = ()  # those whose change makes a kept fit wrong
    own_detectors: ClassVar[tuple[str, ...]] = ()  # presets made for its frames, and of use even unscored
    keeps_depth: ClassVar[bool] = False  # whether detectors learn from its rows without a stretch to 8 bits
    optional_masks: ClassVar[bool] = False  # whether it may hold frames that nobody has labelled

    kind: str = key(
        "images", "`images`, `mesh`, `sar`, `radar` or `small_targets`. Each adds keys of its own."
    )
    classes: tuple[str, ...] | None = key(None, "Keep only these classes.")
    others: Literal["background", "void"] = key("background", "What the other classes' pixels become.")
    drop_empty: bool = key(False, "Reject the images that show no kept class.")
    allow_shrink: bool = key(False, "Publish even if over 5% of the images, or their labels, are lost.")

    def for_real_frames(self, frames: InputSettings) -> "SourceSettings":
        """How to open the labelled real frames that its releases are scored on."""
        return SourceSettings(**asdict(frames))

    def side_files(self) -> dict[str, str]:
        """The files and folders that it reads besides `path` and `images`, by key."""
        return {}


@dataclass(frozen=True, kw_only=True)
class TargetSettings(InputSettings):
    label: bool = key(False, "Put these real frames into the release too, model-labelled and marked as such.")


@dataclass(frozen=True, kw_only=True)
class ClassSettings:
    map: dict[str, str] = key(dict, "Renames and merges classes on every side, such as `{truck: car}`.")


@dataclass(frozen=True, kw_only=True)
class GeometrySettings:
    short_side: int | None = key(None, "Scale each image so that its short side is this long.", ge=MIN_SIDE)
    size: tuple[int, int] | None = key(None, "Scale each image to exactly `[width, height]`.")
    crop: tuple[int, int] | None = key(None, "Then cut a random `[width, height]` window for each variant.")
    flip: float = key(0.0, "The chance that a variant is mirrored left to right.", ge=0, le=1)

    def __post_init__(self) -> None:
        if self.short_side and self.size:
            raise ValueError("set either `short_side` or `size`, not both")
        if any(side < MIN_SIDE for side in (*(self.size or ()), *(self.crop or ()))):
            raise ValueError(f"each side of `size` and `crop` must be at least {MIN_SIDE}")
