"""Reading a mesh file as named pieces. Only shapes and names count, not colours or textures."""

import codecs
import hashlib
import io
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh

from factory.errors import Reject
from factory.mesh.obj import Node, Piece, read_obj
from factory.sources.listing import list_files
from factory.storage import Location

SUFFIXES = (".obj", ".ply", ".gltf", ".glb", ".stl")
OTHER_SUFFIXES = (
    *(".fbx", ".dae", ".3ds", ".3mf", ".3dm", ".blend", ".max", ".skp", ".c4d", ".ifc", ".osgb", ".b3dm"),
    *(".usd", ".usda", ".usdc", ".usdz", ".gml", ".city.json", ".off", ".wrl", ".x3d", ".step", ".stp"),
)
MAX_FACES = 5_000_000
MAX_BYTES = 1_000_000_000
_TRIANGLE_FAN = 6
_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}


def is_mesh(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def find_meshes(path: Location) -> tuple[Location, list[str]]:
    """The folder of a file or of several, and their names in it."""
    if is_mesh(path.name) and path.is_file():
        return path.parent, [path.name]
    return path, sorted(filter(is_mesh, list_files(path))) if path.is_dir() else []


def other_model(path: Location) -> Location | None:
    """A 3D model in a format that is not read, at `path` or below it."""
    files = (path / name for name in list_files(path)) if path.is_dir() else [path] * path.is_file()
    return next((file for file in files if file.name.lower().endswith(OTHER_SUFFIXES)), None)


@dataclass(frozen=True, eq=False)
class MeshFile:
    """A file's bytes, and those of the buffers that it names."""

    format: str
    data: bytes
    buffers: dict[str, bytes]

    @staticmethod
    def read(folder: Location, name: str) -> MeshFile:
        format, data = name.rpartition(".")[2].lower(), _limited(folder / name)
        data = data.removeprefix(codecs.BOM_UTF8) if format != "stl" else data
        if format not in ("gltf", "glb"):
            return MeshFile(format, data, {})
        try:
            tree = json.loads(
                data if format == "gltf" else data[20:][: int.from_bytes(data[12:16], "little")]
            )
            uris = [str(buffer.get("uri", "data:")) for buffer in tree.get("buffers", ())]
            lost = next(_beyond_trimesh(tree), None)
        except (ValueError, AttributeError, TypeError, LookupError) as error:
            raise _unreadable(error) from None
        if lost:
            raise Reject("unsupported_mesh", f"it uses {lost}; export it without, as plain triangles")
        named = (uri for uri in uris if not uri.startswith("data:"))
        return MeshFile(format, data, {uri: _limited(folder / _beside(name, uri)) for uri in named})

    @property
    def is_gltf(self) -> bool:
        return self.format in ("gltf", "glb")

    @property
    def hash(self) -> str:
        hasher = hashlib.sha256(self.data)
        for buffer in self.buffers.values():
            hasher.update(buffer)
        return hasher.hexdigest()[:24]

    def pieces(self) -> list[Piece]:
        """Faces without an area, or with a corner that is no number, are left out."""
        _check_faces(self._stated_faces())
        try:
            pieces = [piece for piece in map(_sound, self._parse()) if len(piece.triangles)]
        except Reject, MemoryError:
            raise
        except Exception as error:  # trimesh raises whatever its parsing runs into
            raise _unreadable(error) from None
        if not pieces and self.format == "stl":
            raise Reject("unreadable", "it is empty or cut short; export it again")
        if not pieces:
            raise Reject("no_faces", "it has no faces; if it is a point cloud, reconstruct a surface first")
        return pieces

    def _stated_faces(self) -> int:
        """What can be told without parsing."""
        match self.format:
            case "obj":
                return self.data.count(b"\nf ")
            case "ply" if stated := re.search(rb"element face (\d{1,20})", self.data[:10_000]):
                return int(stated[1])
            case "stl" if len(self.data) % 50 == 34 and b"endfacet" not in self.data[:1000]:
                return len(self.data) // 50 - 1
        return 0

    def _parse(self) -> Iterator[Piece]:
        if self.format == "obj":
            yield from read_obj(self.data)
            return
        # With a dict as its resolver, trimesh can open no other file.
        files = self.buffers | {unquote(uri): buffer for uri, buffer in self.buffers.items()}
        scene = trimesh.load_scene(
            io.BytesIO(self.data), self.format, files, process=False, skip_materials=not self.is_gltf
        )
        placed = [(node, *scene.graph[node]) for node in scene.graph.nodes_geometry]
        _check_faces(sum(len(getattr(scene.geometry[name], "faces", ())) for _, _, name in placed))
        parents = scene.graph.transforms.parents
        for node, matrix, name in placed:
            if isinstance(mesh := scene.geometry[name], trimesh.Trimesh) and len(mesh.faces):
                material = getattr(getattr(mesh.visual, "material", None), "name", None) or ""
                faces = mesh.faces[:, ::-1] if np.linalg.det(matrix) < 0 else mesh.faces
                triangles = np.asarray(trimesh.transform_points(mesh.vertices, matrix)[faces])
                nodes = []
                while self.is_gltf and node in parents:
                    nodes.append(Node(str(node), 0))
                    node = parents[node]
                # trimesh makes up a node for each material of a mesh that has several.
                is_made_up = bool(mesh.metadata.get("from_gltf_primitive")) and len(nodes) > 1
                yield Piece(triangles, (material,), tuple(nodes[is_made_up:]))


def _beyond_trimesh(tree: Any) -> Iterator[str]:
    """The features of a glTF for which trimesh would give other shapes, without an error."""
    if _COMPRESSIONS.intersection(tree.get("extensionsRequired", ())):
        yield "Draco or meshopt compression"
    for node in tree.get("nodes", ()):
        if "EXT_mesh_gpu_instancing" in node.get("extensions", ()):
            yield "GPU instancing"
        if "camera" in node and node.keys() & {"mesh", "children"}:
            yield "a camera that holds objects"
    for part in (part for mesh in tree.get("meshes", ()) for part in mesh["primitives"]):
        corners = tree["accessors"][part["attributes"]["POSITION"]]
        if part.get("mode") == _TRIANGLE_FAN:
            yield "triangle fans"
        if corners.get("normalized") or "sparse" in corners:
            yield "normalised or sparse positions"


def _sound(piece: Piece) -> Piece:
    triangles = piece.triangles[np.isfinite(piece.triangles).all(axis=(1, 2))]
    return piece._replace(triangles=triangles[trimesh.triangles.cross(triangles).any(axis=1)])


def _beside(name: str, uri: str) -> str:
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(uri).replace("\\", "/")))
    if path.startswith("/") or path.split("/")[0] == ".." or ":" in path or "\0" in path:
        raise Reject("outside_source", f"its buffer {uri} lies outside the folder; put it beside the mesh")
    return path


def _limited(file: Location) -> bytes:
    if not file.is_file():
        raise Reject("missing_file", f"{file.name} is missing; put it beside the mesh")
    with file.open() as stream:
        if stream.seek(0, io.SEEK_END) > MAX_BYTES:
            raise Reject(
                "too_large", f"{file.name} has over {MAX_BYTES:,} bytes; simplify or divide the mesh"
            )
        stream.seek(0)
        return stream.read()


def _check_faces(count: int) -> None:
    if count > MAX_FACES:
        raise Reject("too_large", f"it has {count:,} faces, over {MAX_FACES:,}; simplify or divide it")


def _unreadable(error: Exception) -> Reject:
    return Reject("unreadable", f"it cannot be read as a mesh ({error!r:.200}); export it as triangles")
