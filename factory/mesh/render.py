"""From a site and a pose to a view: a plain gray picture, its labels, and the maps for shading it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.labels.model import Size
from factory.mesh.cameras import Pose, aimed, sample_pose
from factory.mesh.embree import Arrangement, Hits, Solid
from factory.mesh.land import Land
from factory.mesh.maps import Maps, sun_direction
from factory.mesh.placing import CELL, CELLS, KINDS, TILE, Model, Plan, Prop, furnish
from factory.mesh.shapes import Shape
from factory.mesh.site import APPEAL, Site
from factory.mesh.surfaces import CLASSES, Surface
from factory.seeds import generator
from factory.settings.mesh import MeshSource
from factory.thermal.filters import Map

HORIZON = 60_000.0  # metres to the edge of the surroundings
PROP_RANGE = 600.0  # metres from the camera, beyond which nothing is placed
PROP_REACH = 12.0  # how far beside a view a prop may stand and still show or cast a shadow in it
# An owner's number: the site's objects come first, then the patches of land, then each tile's props.
FIRST_PATCH, FIRST_PROP, PER_TILE, TILE_ROWS = 1 << 23, 1 << 24, 1 << 12, 1 << 9
HEADROOM = 2.0  # metres that a sampled camera keeps above what is under it
TRIES = 4  # places for a sampled camera
_STAY = np.eye(3, 4)
_LAND_CLASSES = np.full(len(Surface), CLASSES.index("road"), np.uint8)
_LAND_CLASSES[[Surface.GRASS, Surface.SOIL]] = CLASSES.index("grass"), CLASSES.index("ground")


class View(NamedTuple):
    image: NDArray[np.uint8]
    depth: Map  # along the camera's axis in metres, and 0 in the sky
    category: NDArray[np.uint8]
    maps: Maps
    props: dict[int, Prop]  # by owner
    pose: Pose


@cache
def _made_up(name: str) -> list[Model]:
    kind = KINDS[name]
    return [Model(kind.make(generator(name, number)), kind.category) for number in range(kind.models)]


class Stage:
    """A site that is ready for cameras. `own` are the user's props, by class."""

    def __init__(self, site: Site, settings: MeshSource, own: Mapping[str, Sequence[Shape]]) -> None:
        self.site, self.settings = site, settings
        self.models = {
            name: [Model(shape, name) for shape in own.get(name, ())] or _made_up(name) for name in KINDS
        }
        self.solids = [Solid(site.shape.triangles)]
        self.floor = float(site.bounds[0, 2]) - 0.02
        if settings.surroundings:
            corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, -1), (1, 1), (-1, 1)]) * HORIZON
            self.solids.append(Solid(np.c_[corners, np.full(6, self.floor)]))
        self.bare = Arrangement(self.solids, np.array([_STAY] * len(self.solids)))
        self._from_above = lru_cache(256)(self._look_down)

    def find_pose(self, rng: np.random.Generator) -> Pose:
        """Of a few places, the one that shows most open ground, where cars and people can be."""
        size = self.settings.camera.size
        lens = sample_pose(self.settings.camera, rng)
        pose = max((aimed(lens, size, self.site.sight(rng), rng) for _ in range(TRIES)), key=self._openness)
        return pose._replace(z=pose.z + max(0, HEADROOM - self.altitude(pose)))

    def _openness(self, pose: Pose) -> float:
        hits = self.bare.cast(pose.position[:, None, None], pose.rays((16, 12)))
        surface = self.site.shape.surface.take(hits.face)
        return float(np.where(hits.copy == 0, APPEAL.take(surface), hits.copy == 1).mean())

    def altitude(self, pose: Pose) -> float:
        """Above the highest thing at the camera's place."""
        return pose.z - self._top(np.array([[pose.x]]), np.array([[pose.y]]))[1].item()

    def _top(self, x: NDArray[Any], y: NDArray[Any]) -> tuple[Hits, Map]:
        """What lies uppermost at these points, and how high."""
        start = self.site.bounds[1, 2] + 1
        hits = self.bare.cast(np.array(np.broadcast_arrays(x, y, start)), np.reshape([0, 0, -1], (3, 1, 1)))
        return hits, np.where(hits.copy == 0, start - hits.distance, np.float32(self.floor))

    def _look_down(self, column: int, row: int) -> tuple[Plan, NDArray[np.bool_]]:
        corner = np.array([column, row]) * TILE
        hits, height = self._top(*_cell_centres(corner))
        surface = np.where(hits.copy == 0, self.site.shape.surface.take(hits.face), np.uint8(Surface.SKY))
        return Plan(corner, surface, height), hits.copy == 1

    def props(self, setting: Setting, column: int, row: int) -> dict[int, Prop]:
        plan, outside = self._from_above(column, row)
        bustle = 1.0
        if outside.any():
            bustle -= (1 - setting.land.bustle) * outside.mean()
            around = setting.land.cover(*_cell_centres(plan.corner)).surface
            plan = plan._replace(surface=np.where(outside, around, plan.surface))
        props = furnish(
            plan,
            self.models,
            self.settings.props,
            bustle,
            setting.crowding,
            generator(setting.name, column, row),
        )
        first = FIRST_PROP + PER_TILE * (column % TILE_ROWS * TILE_ROWS + row % TILE_ROWS)
        return dict(enumerate(props[:PER_TILE], first))

    def render(self, setting: Setting, pose: Pose, size: Size) -> View:
        props: dict[int, Prop] = {}
        for tile in self._tiles_seen(pose, size):
            props |= self.props(setting, *tile)
        solids = [*self.solids, *(prop.model.solid for prop in props.values())]
        moves = [*[_STAY] * len(self.solids), *(prop.move for prop in props.values())]
        scene = Arrangement(solids, np.array(moves))
        origin, rays = pose.position.astype(np.float32)[:, None, None], pose.rays(size)
        hits = scene.cast(origin, rays)
        points = rays * hits.distance + origin
        category, surface, owner, tone = self._identify(hits, points, props, setting.land)

        sunlight = np.zeros_like(hits.distance)
        if (sun := sun_direction(setting.hour))[2] > 0:
            blocked = scene.cast(points + 0.03 * hits.normal, sun[:, None, None]).copy >= 0
            sunlight = np.einsum("i,ijk->jk", sun, hits.normal).clip(0) * ~blocked
        east, north, upward = hits.normal
        footprint = hits.distance / np.float32(pose.focal_length(size[0]))
        bearing = np.arctan2(east, north)
        maps = Maps._make([surface, owner, tone, *points, upward, bearing, sunlight, footprint])
        return View(plain_shading(hits, pose), hits.distance, category, maps, props, pose)

    def _tiles_seen(self, pose: Pose, size: Size) -> list[tuple[int, int]]:
        """Those that a coarse grid of rays lands on or near."""
        if not any(getattr(self.settings.props, kind.setting) for kind in KINDS.values()):
            return []
        rays = pose.rays((64, max(2, 64 * size[1] // size[0])))
        hits = self.bare.cast(pose.position[:, None, None], rays)
        seen = (hits.copy >= 0) & (hits.distance < PROP_RANGE)
        points = (rays * hits.distance)[:2, seen].T + pose.position[:2]
        around = points[:, None] + PROP_REACH * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
        tiles = np.floor(around / TILE).reshape(-1, 2) @ (1, 1j)
        return [(int(tile.real), int(tile.imag)) for tile in np.unique(tiles)]

    def _identify(
        self, hits: Hits, points: Map, props: Mapping[int, Prop], land: Land
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8], NDArray[np.int32], Map]:
        """The class, surface, owner and tone of each pixel."""
        site, on_site = self.site, hits.copy == 0
        face = hits.face * on_site
        category, surface, owner = (
            each.take(face) * on_site for each in (site.category, site.shape.surface, site.owner)
        )
        tone = np.zeros(face.shape, np.float32)
        if self.settings.surroundings and (outside := hits.copy == 1).any():
            cover = land.cover(points[0][outside], points[1][outside])
            category[outside], surface[outside] = _LAND_CLASSES.take(cover.surface), cover.surface
            owner[outside], tone[outside] = FIRST_PATCH + cover.patch, cover.tone
        if props:
            models = list(dict.fromkeys(prop.model for prop in props.values()))
            starts = dict(
                zip(models, np.cumsum([0, *(len(each.shape.tone) for each in models)]), strict=False)
            )
            on_prop = hits.copy >= len(self.solids)
            prop = hits.copy[on_prop] - len(self.solids)
            face = np.array([starts[each.model] for each in props.values()])[prop] + hits.face[on_prop]
            category[on_prop] = np.array([CLASSES.index(each.model.category) for each in props.values()])[
                prop
            ]
            owner[on_prop] = np.array(list(props))[prop]
            surface[on_prop] = np.concatenate([each.shape.surface for each in models])[face]
            tone[on_prop] = np.concatenate([each.shape.tone for each in models])[face]
        return category, surface, owner, tone


@dataclass(frozen=True)
class Setting:
    """What the frames of one sequence share. Its name seeds the props."""

    name: str
    hour: float
    land: Land = field(compare=False)
    crowding: float = 1.0  # a factor on the number of cars, people and bicycles


def plain_shading(hits: Hits, pose: Pose) -> NDArray[np.uint8]:
    """One matte material under a lamp above and beside the camera, as a mesh viewer shows it."""
    lamp = np.array([-0.5, -0.5, -0.7], np.float32) @ pose.axes.astype(np.float32)
    light = np.einsum("i,ijk->jk", lamp, hits.normal).clip(0)
    return ((25 + 230 * light) * (hits.copy >= 0)).astype(np.uint8)


def _cell_centres(corner: NDArray[np.float64]) -> tuple[Map, Map]:
    x, y = (np.float32(start) + (np.arange(CELLS, dtype=np.float32) + 0.5) * CELL for start in corner)
    return x[None], y[:, None]
