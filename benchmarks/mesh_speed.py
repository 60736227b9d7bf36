"""Rendering the bare Delft model with depth and labels on one core, beside trimesh on the same Embree."""

import os
import time
from pathlib import Path

import numpy as np
import trimesh

from factory.mesh.embree import Hits
from factory.mesh.files import MeshFile
from factory.mesh.labelling import label_view
from factory.mesh.land import Land
from factory.mesh.maps import Maps
from factory.mesh.render import Setting, Stage, View, plain_shading
from factory.mesh.site import load_site
from factory.mesh.surfaces import CLASSES, THINGS
from factory.settings.mesh import MeshSource, PropSettings
from factory.storage import locate

SIZE, VIEWS, REPEATS = (640, 512), 16, 3
IDS = {str(number): number for number in range(len(CLASSES))}


def by_location(mesh, origin, rays):
    points, hit, faces = mesh.ray.intersects_location(np.broadcast_to(origin, rays.shape), rays, False)
    return hit, faces, np.einsum("ij,ij->i", points - origin, rays[hit]) / (rays[hit] ** 2).sum(1)


def by_plane(mesh, origin, rays):
    """The quickest that trimesh allows: it finds only the face, and depth comes from that face's plane."""
    faces = mesh.ray.intersects_first(np.broadcast_to(origin, rays.shape), rays)
    hit = np.flatnonzero(faces >= 0)
    faces, normals = faces.take(hit), mesh.face_normals
    offsets = np.einsum("ij,ij->i", mesh.triangles[:, 0] - origin, normals)
    return hit, faces, offsets.take(faces) / np.einsum("ij,ij->i", rays.take(hit, 0), normals.take(faces, 0))


def with_trimesh(intersect, mesh, site, pose):
    """Only the picture, depth and labels; ours also makes the maps for shading."""
    hit, faces, distances = intersect(mesh, pose.position, pose.rays(SIZE).reshape(3, -1).T.copy())

    def spread(values, fill=0):
        pixels = np.full(SIZE[0] * SIZE[1], fill, values.dtype)
        pixels[hit] = values
        return pixels.reshape(SIZE[::-1])

    face, copy = spread(faces), spread(np.zeros_like(faces), -1)
    normals = np.ascontiguousarray(mesh.face_normals.T, np.float32).take(face, axis=1)
    hits = Hits(spread(distances.astype(np.float32)), copy, face, normals)
    maps = Maps(*[None] * len(Maps._fields))._replace(owner=site.owner.take(face))
    category = site.category.take(face) * (copy == 0)
    return View(plain_shading(hits, pose), hits.distance, category, maps, {}, pose)


def main():
    settings = MeshSource(surroundings=False, props=PropSettings(cars=0, people=0, bicycles=0, clutter=0))
    folder = locate(Path(os.environ["FACTORY_TEST_DATA"]) / "meshes/delft")
    site = load_site(MeshFile.read(folder, "testarea.obj"), settings)
    stage, rng = Stage(site, settings, {}), np.random.default_rng(0)
    night, poses = Setting("", 0, Land(rng)), [stage.find_pose(rng) for _ in range(VIEWS)]
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(site.shape.triangles), process=False)
    renderers = {
        "ours": lambda pose: stage.render(night, pose, SIZE),
        "trimesh, intersects_location": lambda pose: with_trimesh(by_location, mesh, site, pose),
        "trimesh, intersects_first": lambda pose: with_trimesh(by_plane, mesh, site, pose),
    }
    things = {CLASSES.index(name) for name in THINGS}
    seconds, agreement = np.zeros((len(renderers), VIEWS, REPEATS)), np.zeros((len(renderers), VIEWS))
    for view, repeat in np.ndindex(VIEWS, REPEATS):
        maps = []
        for number, render in enumerate(renderers.values()):
            start = time.process_time()
            maps.append(label_view(render(poses[view]), IDS, things).semantic)
            seconds[number, view, repeat] = time.process_time() - start
            agreement[number, view] = np.mean(maps[-1] == maps[0])
    each = seconds.min(2).mean(1)
    print("| | ms a view | times ours | pixels of the same class |")
    for name, taken, same in zip(renderers, each, agreement.mean(1), strict=True):
        print(f"| {name} | {1000 * taken:.1f} | {taken / each[0]:.1f} | {same:.3%} |")


if __name__ == "__main__":
    main()
