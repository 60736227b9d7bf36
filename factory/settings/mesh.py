"""The keys of a mesh source, and of the translator that shades its views."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from factory.settings.data import MIN_SIDE, SourceSettings
from factory.settings.fields import key
from factory.settings.translator import Learning, TranslatorSettings

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]
SceneClass = Literal[
    "road", "ground", "grass", "tree", "water", "building", "structure", "car", "person", "bicycle"
]
PropClass = Literal["car", "person", "bicycle"]
Range = tuple[float, float]
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048, "in": 0.0254}
MAX_SIDE = 4096


@dataclass(frozen=True, kw_only=True)
class CameraSettings:
    size: tuple[int, int] = key((640, 512), "The `[width, height]` of a view.")
    altitude: Range = key((40.0, 120.0), "The range of metres above the point looked at.")
    pitch: Range = key((30.0, 90.0), "The range of degrees below the horizon.")
    fov: Range = key((24.0, 38.0), "The range of horizontal fields of view, in degrees.")
    poses: str | None = key(None, "A CSV file of poses to follow, instead of sampling cameras.")

    def __post_init__(self) -> None:
        limits = {"size": (MIN_SIDE, MAX_SIDE), "altitude": (0.1, 1e4), "pitch": (1, 90), "fov": (1, 150)}
        for name, (least, most) in limits.items():
            if not all(least <= value <= most for value in getattr(self, name)):
                raise ValueError(f"both values of `{name}` must be from {least:g} to {most:g}")


@dataclass(frozen=True, kw_only=True)
class PropSettings:
    cars: float = key(1.0, "Scales how many cars are placed.", ge=0, le=10)
    people: float = key(1.0, "Scales how many people are placed.", ge=0, le=10)
    bicycles: float = key(1.0, "Scales how many bicycles are placed.", ge=0, le=10)
    clutter: float = key(1.0, "Scales how many trees, poles, sheds and benches are placed.", ge=0, le=10)
    meshes: dict[PropClass, str] = key(dict, "Files or folders of your own, such as `{car: models/cars}`.")
    up: Axis | None = key(None, "The up axis of those meshes, unless they are glTF.")


@dataclass(frozen=True, kw_only=True)
class MeshSource(SourceSettings):
    recipe: ClassVar[str] = "mesh_to_infrared"
    title: ClassVar[str] = "Synthetic infrared data set"
    summary: ClassVar[str] = (
        "{rows} images, made by the `{preset}` translator from {items} views of 3D scenes, "
        "which also give the labels. Gray levels are plausible, not measured."
    )
    fit_keys: ClassVar[tuple[str, ...]] = ("up", "unit", "materials")

    kind: str = "mesh"
    up: Axis | None = key(None, "The axis that points up, where it cannot be told.")
    unit: Literal["m", "cm", "mm", "km", "ft", "in"] | float | None = key(
        None, "The unit of length, or its metres as a number, where it cannot be told."
    )
    materials: dict[str, SceneClass] = key(dict, "The class of a material or object, such as `{mat7: road}`.")
    views: int = key(500, "Cameras sampled for each mesh.", ge=1, le=10_000_000)
    seed: int = key(0, "Decides the cameras, the hours and what is placed where.")
    hours: Range = key((0.0, 24.0), "The range of times of day; the sun is up from 6 to 18.")
    surroundings: bool = key(True, "Fill the ground around the model with made-up roads, squares and lawns.")
    camera: CameraSettings = key(CameraSettings, "Where the views are taken from.")
    props: PropSettings = key(PropSettings, "What is placed in the scene.")

    def __post_init__(self) -> None:
        if isinstance(self.unit, int | float) and not 1e-9 <= self.unit <= 1e9:
            raise ValueError("`unit` must be a positive number of metres")
        if not all(0 <= hour <= 24 for hour in self.hours):
            raise ValueError("both values of `hours` must be from 0 to 24")

    def side_files(self) -> dict[str, str]:
        props = {f"props.meshes.{name}": path for name, path in self.props.meshes.items()}
        return props | ({"camera.poses": self.camera.poses} if self.camera.poses else {})


@dataclass(frozen=True, kw_only=True)
class ShadedLoss:
    tone: float = key(0.6, "Weight of matching the brightness, contrast and noise of `target`.", ge=0)
    spectrum: float = key(1.0, "Weight of matching its power spectrum.", ge=0)
    features: float = key(3.0, "Weight of matching what a ResNet-18 sees in it.", ge=0)
    prior: float = key(0.03, "Weight of staying near the built-in sensor.", ge=0)


@dataclass(frozen=True, kw_only=True)
class ShadedSettings(TranslatorSettings):
    learns_from: ClassVar[Learning] = "target_if_any"
    reads: ClassVar[tuple[str, ...]] = ("mesh",)

    steps: int = key(200, "Training steps, when there is a `target`.", ge=1)
    learning_rate: float = key(0.03, "Adam's first learning rate, which falls to 0.", gt=0)
    loss: ShadedLoss = key(ShadedLoss, "The weights of the loss terms.")
    unevenness: float = key(1.0, "Scales the dark corners and broad patches of the sensor.", ge=0)
    backbone_weights: str | None = key(None, "A safetensors file of that ResNet-18, to download nothing.")


PRESETS: dict[str, type[TranslatorSettings]] = {"shaded": ShadedSettings}
