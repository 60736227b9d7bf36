"""Meshes as a source: each item is one view, which a worker renders."""

import json
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from factory.columns import IMAGE, Column
from factory.errors import InputError, Reject
from factory.labels.model import BACKGROUND
from factory.mesh.bearings import TURNS
from factory.mesh.cameras import CAMERA, Camera, Paths, Pose, between, read_poses
from factory.mesh.files import MeshFile, find_meshes, other_model
from factory.mesh.labelling import TRACK, label_view
from factory.mesh.land import Land
from factory.mesh.maps import HOUR, METERING, Maps
from factory.mesh.render import Setting, Stage
from factory.mesh.shapes import Shape
from factory.mesh.site import Site, load_prop, load_site
from factory.mesh.surfaces import CLASSES, THINGS
from factory.sample import SEQUENCE, Sample
from factory.seeds import digest, evenly, generator
from factory.settings.mesh import MeshSource
from factory.sources.classes import SourceClass
from factory.sources.fetching import Fetcher, Item
from factory.sources.indexing import index_layout
from factory.sources.layout import Index, Listed
from factory.sources.listing import FRAME, UNSPLIT
from factory.sources.reader import Decoder, Fetched, Reader
from factory.storage import Entry, locate

log = logging.getLogger(__name__)

COLUMNS = (
    Column("depth", IMAGE, "a float TIFF of metres along the camera's axis, 0 in the sky"),
    Column("camera", CAMERA, "its pose in the mesh file's coordinates, and its intrinsics in pixels"),
    Column(HOUR, pa.float32(), "the time of day"),
    Column(SEQUENCE, pa.string(), "the path of a pose file that the frame lies on"),
    Column("frame", pa.int32(), "its place on that path, from 0"),
    Column(TRACK, pa.int32(), "the same for one object in all frames of a path", per_object=True),
)
DEPTH_STEPS = 128  # in a metre; the noise in finer ones would not compress
METERED_POSES, METERING_SHRINK = 7, 8
FURTHEST = 10_000.0
PLAIN_AREA, MOST_CROWDING = 1400.0, 2.0  # the square metres of a view that gets the plain density


def index_source(settings: MeshSource, role: str, *, labelled: bool) -> dict[str, Index]:
    """A path without meshes holds ready-made renders."""
    folder, names = find_meshes(locate(str(settings.path)))
    own = [locate(path) for path in settings.props.meshes.values()]  # which may lie among the scenes
    names = [name for name in names if not any(path.holds(folder / name) for path in own)] or names
    if not (settings.format or names) and (model := other_model(folder)):  # its textures are no renders
        raise InputError(
            f"source.path: {model} cannot be read; export it as OBJ or glTF, "
            "or set source.format if the images there are ready-made renders"
        )
    if settings.format or not names:
        return index_layout(settings, role, labelled=labelled)
    if settings.camera.poses and len(names) > 1:
        raise InputError(f"source.camera.poses are for one mesh, but {folder} holds several; name its file")
    paths = {}
    if settings.camera.poses:
        paths = read_poses(locate(settings.camera.poses), sum(settings.camera.fov) / 2)
    hashes, problems, unmatched = {}, {}, set(settings.materials)
    for name in names:
        try:
            file = MeshFile.read(folder, name)
            site = load_site(file, settings)
        except Reject as reject:
            problems[name] = reject
            continue
        hashes[name], unmatched = file.hash, unmatched - site.names
        _say_how_it_is_read(name, site)
        _check_near(site, paths)
    if not hashes:
        raise InputError(f"source.path: {folder / names[0]}: {problems[names[0]].detail}")
    if unmatched:
        raise InputError(
            f"source.materials: no material or object is named {min(unmatched)!r}; check its spelling"
        )

    props = {name: [file.hash for file in files] for name, (files, _) in _own_props(settings).items()}
    # Where files lie, and how many views there are, decide no view's pixels.
    decisive = [
        getattr(settings, name) for name in ("up", "unit", "materials", "seed", "hours", "surroundings")
    ]
    key = digest(decisive, replace(settings.camera, poses=None), replace(settings.props, meshes={}), props)
    index = Index(
        fetcher=_Nothing(),
        rows=chain(
            (Listed(name, problem=reject) for name, reject in problems.items()),
            *(_views(name, hash, settings, paths) for name, hash in hashes.items()),
        ),
        classes=[
            SourceClass(number, name, name in THINGS, None if number else BACKGROUND)
            for number, name in enumerate(CLASSES)
        ],
        kinds=frozenset({"semantic", "boxes", "instances", "panoptic"}),
        format="mesh",
        folder=folder,
        decoder=Renderer(key, str(folder), settings),
        columns=COLUMNS,
    )
    return {UNSPLIT: index}


def _say_how_it_is_read(name: str, site: Site) -> None:
    """Units and classes are mostly inferred, and only the user can see that they are wrong."""
    size = " x ".join(f"{side:.3g}" for side in np.ptp(site.bounds, axis=0))
    classes = ", ".join(CLASSES[number] for number in np.unique(site.category))
    log.warning(
        "%s is read as %s m (source.up=%s, source.unit=%g), with the classes %s (source.materials)",
        *(name, size, site.bearings.up, site.bearings.metres, classes),
    )


def _check_near(site: Site, paths: Paths) -> None:
    """Poses in other coordinates would film nothing but the made-up surroundings."""
    for name, poses in paths.items():
        points = site.bearings.to_scene(np.array(poses)[:, :3])
        if np.linalg.norm(points - points.clip(*site.bounds), axis=1).min() > FURTHEST:
            low, high = np.sort(site.bearings.to_file(site.bounds), axis=0).round(1).tolist()
            raise InputError(
                f"source.camera.poses: {name} never comes within {FURTHEST:g} m of the mesh, which reaches "
                f"from {low} to {high}; give x, y and z in the mesh file's coordinates"
            )


def _views(name: str, hash: str, settings: MeshSource, paths: Paths) -> Iterator[Listed]:
    """An item's annotations say which view it is."""

    def listed(suffix: str, **view: Any) -> Listed:
        width, height = settings.camera.size
        annotation = msgspec.Raw(json.dumps({"mesh": name, "hash": hash, **view}).encode())
        entry = Entry(name, width * height, hash)
        return Listed(f"{name}#{suffix}", entry, annotations=[annotation], width=width, height=height)

    if not paths:
        yield from (listed(f"{number:07}", number=number) for number in range(settings.views))
    for sequence, poses in paths.items():
        metered = [poses[n] for n in evenly(len(poses), METERED_POSES)]
        for frame, pose in enumerate(poses):
            yield listed(
                f"{sequence}{FRAME}{frame:07}", sequence=sequence, frame=frame, pose=pose, metered=metered
            )


def _own_props(settings: MeshSource) -> dict[str, tuple[list[MeshFile], list[Shape]]]:
    props: dict[str, tuple[list[MeshFile], list[Shape]]] = {}
    for category, path in settings.props.meshes.items():
        folder, names = find_meshes(locate(path))
        if not names:
            raise InputError(f"source.props.meshes: {path} holds no OBJ, PLY, glTF or STL file")
        files, shapes = props[category] = [], []
        for name in names:
            try:
                files.append(MeshFile.read(folder, name))
                shapes.append(load_prop(files[-1], category, settings.props.up))
            except Reject as reject:
                raise InputError(f"source.props.meshes: {folder / name}: {reject.detail}") from None
    return props


class _Nothing(Fetcher):
    """A worker reads a mesh once, not for every view."""

    def fetch(self, item: Item) -> tuple[bytes, bytes]:
        return b"", b""


@dataclass(frozen=True)
class Renderer(Decoder):
    key: str
    folder: str = field(repr=False)
    settings: MeshSource = field(repr=False, compare=False)

    def decode(self, fetched: Fetched, reader: Reader) -> Sample:
        (wanted,) = json.loads(fetched.item["annotations"])
        stage, size = _stage(self, wanted["mesh"], wanted["hash"]), self.settings.camera.size
        name = digest(self.settings.seed, wanted["mesh"], wanted.get("sequence"), wanted.get("number"))
        rng = generator(name)
        setting = Setting(name, between(self.settings.hours, rng), Land(rng))
        facts: dict[str, Any] = {HOUR: setting.hour}
        if "pose" in wanted:
            pose = _in_scene(stage, wanted["pose"])
            metering = _metering(stage, setting, tuple(_in_scene(stage, each) for each in wanted["metered"]))
            facts |= {SEQUENCE: wanted["sequence"], "frame": wanted["frame"], METERING: metering}
        else:
            pose = stage.find_pose(rng)
            setting = replace(setting, crowding=_crowding(stage, pose))
        view = stage.render(setting, pose, size)
        if "pose" in wanted and not view.depth.any():
            raise Reject("blank", "the camera sees only sky; a pitch of 90 looks down")

        split = reader.splits[fetched.item["split"]]
        labels = scene = label_view(view, split.published_ids, reader.things)
        if split.scene_ids != split.published_ids:
            scene = label_view(view, split.scene_ids, reader.things)
        facts |= {"depth": np.round(view.depth * DEPTH_STEPS) / DEPTH_STEPS, "camera": _camera(stage, pose)}
        facts |= view.maps._asdict()
        return Sample(fetched.item["source_id"], view.image, labels, scene, reader.names, facts=facts)


@lru_cache(4)
def _stage(renderer: Renderer, name: str, hash: str) -> Stage:
    settings = renderer.settings
    file = MeshFile.read(locate(renderer.folder), name)
    if file.hash != hash:
        raise InputError(f"{name} has changed during the run; run the command again")
    own = {category: shapes for category, (_, shapes) in _own_props(settings).items()}
    return Stage(load_site(file, settings), settings, own)


def _crowding(stage: Stage, pose: Pose) -> float:
    """Gives views about as many objects each, or the wide ones would fill the data set with tiny ones."""
    width, height = stage.settings.camera.size
    ground = width * height * (stage.altitude(pose) / pose.focal_length(width)) ** 2
    return min(MOST_CROWDING, PLAIN_AREA * math.sin(math.radians(pose.pitch)) ** 3 / ground)


def _in_scene(stage: Stage, stated: list[float]) -> Pose:
    pose = Pose(*stated)
    return pose.at(stage.site.bearings.to_scene(pose.position))


@lru_cache(8)
def _metering(stage: Stage, setting: Setting, poses: tuple[Pose, ...]) -> list[Maps]:
    width, height = (side // METERING_SHRINK for side in stage.settings.camera.size)
    views = (stage.render(setting, pose, (width, height)) for pose in poses)
    return [view.maps for view in views if view.depth.any()]


def _camera(stage: Stage, pose: Pose) -> Camera:
    bearings, (width, height) = stage.site.bearings, stage.settings.camera.size
    return Camera(
        position=bearings.to_file(pose.position).tolist(),
        rotation=(pose.axes @ TURNS[bearings.up]).tolist(),
        fx=pose.focal_length(width),
        fy=pose.focal_length(width),
        cx=width / 2,
        cy=height / 2,
        yaw=pose.yaw,
        pitch=pose.pitch,
        roll=pose.roll,
        altitude=stage.altitude(pose),
        metres_per_unit=bearings.metres,
    )
