import io
import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import trimesh
from PIL import Image

from factory.errors import InputError
from factory.inputs import open_source
from factory.labels.geometry import crop, flip
from factory.mesh import files
from factory.mesh.bearings import TURNS
from factory.mesh.embree import Arrangement, Solid
from factory.mesh.fitting import ShadedMethod
from factory.mesh.naming import identify
from factory.mesh.obj import Node, Piece, read_obj
from factory.mesh.shaded import Shaded
from factory.mesh.surfaces import class_named
from factory.metrics.spectrum import mean_spectrum, spectrum_distance
from factory.sample import Sample
from factory.settings.data import ClassSettings
from factory.settings.mesh import CameraSettings, MeshSource, PropSettings, ShadedSettings
from factory.sources.frames import Frames
from factory.thermal.filters import blur
from factory.training.loop import fit
from tests.source_files import photo, write

SMALL = CameraSettings(size=(128, 96), altitude=(40, 60))
BARE = {"surroundings": False, "props": PropSettings(cars=0, people=0, bicycles=0, clutter=0)}


def town():
    """A road between a lawn with two houses and a canal: (object, material, triangles), z up, in metres."""

    def strip(west, east):
        a, b, c, d = (west, -50, 0), (east, -50, 0), (east, 50, 0), (west, 50, 0)
        return np.array([(a, b, c), (a, c, d)], float)

    def house(north, height):
        box = trimesh.creation.box(bounds=[(-30, north, 0), (-18, north + 15, height)])
        return box.triangles[box.face_normals[:, 2] > -0.5]

    return [
        ("a", "Grass", strip(-50, -10)),
        ("b", "Road", strip(-10, 20)),
        ("c", "Water", strip(20, 50)),
        ("d", "Building", house(-20, 7)),
        ("e", "Building", house(5, 6)),
    ]


def write_obj(file, move=lambda points: points, start="", end="\n"):
    lines, count = [], 0
    for name, material, triangles in town():
        lines += [f"o {name}", f"usemtl {material}"]
        for triangle in move(triangles).tolist():
            lines += ["v {!r} {!r} {!r}".format(*corner) for corner in triangle]
            lines.append(f"f {count + 1} {count + 2} {count + 3}")
            count += 3
    file.parent.mkdir(exist_ok=True)
    file.write_bytes((start + end.join(lines)).encode())
    return file


def write_poses(file, *poses, header="x,y,z,yaw,pitch,fov"):
    file.write_text("\n".join([header, *(",".join(map(str, pose)) for pose in poses)]))
    return replace(SMALL, poses=str(file))


def gltf(primitive, accessor):
    meshes = [{"primitives": [{"attributes": {"POSITION": 0}, **primitive}]}]
    return json.dumps({"meshes": meshes, "accessors": [accessor]})


def opened(path, camera=SMALL, views=3, **keys):
    return open_source(MeshSource(path=str(path), camera=camera, views=views, **keys), ClassSettings())


def views_of(path, **keys):
    source = opened(path, **keys)
    return Frames(source.reader, source.items)[:]


def pixels_of(sample, name):
    return np.isin(sample.labels.semantic, [id for id, known in sample.names.items() if known == name])


def objects_of(sample, name):
    return [each for each in sample.labels.objects if sample.names[each.category_id] == name]


def points_of(sample):
    """Each pixel's point in the mesh file, from nothing but the published camera and depth."""
    camera, depth = sample.facts["camera"], sample.facts["depth"]
    v, u = np.indices(depth.shape) + 0.5
    rays = np.dstack([(u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, np.ones_like(u)])
    return rays * depth[..., None] / camera.metres_per_unit @ camera.rotation + camera.position


@pytest.fixture
def mesh(tmp_path):
    return write_obj(tmp_path / "town/town.obj")


def test_packets_and_copies_hit_what_trimesh_hits():
    rng = np.random.default_rng(0)
    ball = trimesh.creation.icosphere(2)
    moves = np.eye(4) + np.pad(rng.normal(0, 0.3, (4, 3, 4)), [(0, 0), (0, 1), (0, 0)])
    moves[:, :3, 3] *= 5
    whole = trimesh.util.concatenate([ball.copy().apply_transform(move) for move in moves])
    origins, directions = rng.normal((0, 0, 9), 1, (37 * 23, 3)), rng.normal((0, 0, -9), 1, (37 * 23, 3))
    scene = Arrangement([Solid(ball.triangles)] * 4, moves[:, :3])
    hits = scene.cast(origins.T.reshape(3, 37, 23), directions.T.reshape(3, 37, 23))

    points, rays, faces = whole.ray.intersects_location(origins, directions, multiple_hits=False)
    assert 100 < len(rays) == np.count_nonzero(hits.copy >= 0)
    assert np.array_equal((hits.copy * len(ball.faces) + hits.face).ravel()[rays], faces)
    assert np.allclose((origins + directions * hits.distance.reshape(-1, 1))[rays], points, atol=1e-3)
    assert np.allclose(hits.normal.reshape(3, -1).T[rays], whole.face_normals[faces], atol=1e-3)


@pytest.mark.parametrize(("up", "metres"), list(zip(TURNS, [1, 0.001] * 3, strict=True)))
def test_any_axis_unit_and_origin_give_the_same_views(mesh, tmp_path, up, metres):
    origin = np.array([5e5, 5.8e6, 300])
    write_obj(tmp_path / "far/town.obj", lambda points: (points + origin) @ TURNS[up] / metres)
    for plain, moved in zip(views_of(mesh, **BARE), views_of(tmp_path / "far", **BARE), strict=True):
        assert np.mean(plain.labels.semantic == moved.labels.semantic) > 0.999
        assert np.allclose(points_of(moved) * metres @ TURNS[up].T - origin, points_of(plain), atol=0.02)


@pytest.mark.parametrize(
    ("unit", "metres", "said"), [("ft", 0.3048, "ft"), ("in", 0.0254, "cm or in"), ("cm", 0.01, "cm or in")]
)
def test_a_unit_that_the_walls_leave_open_is_asked_for(mesh, tmp_path, unit, metres, said):
    file = write_obj(tmp_path / "other/town.obj", lambda points: points / metres)
    with pytest.raises(InputError, match=rf"town.obj.*source.unit \(its walls suit {said}\)"):
        opened(file)
    (plain,), (other,) = views_of(mesh, views=1, **BARE), views_of(file, views=1, unit=unit, **BARE)
    assert np.allclose(plain.facts["depth"], other.facts["depth"], atol=0.02)


def test_bungalows_in_feet_and_scans_at_map_coordinates_are_not_taken_for_metres(tmp_path):
    bungalows = write_obj(tmp_path / "low/town.obj", lambda points: points / 2 / 0.3048)
    with pytest.raises(InputError, match="suit m or ft"):
        opened(bungalows)
    scan = write_obj(tmp_path / "scan/town.obj", lambda points: points + points[..., 2:] / 9 + (6e5, 2e5, 0))
    with pytest.raises(InputError, match=r"source\.unit"):
        opened(scan, up="z")


def test_tall_narrow_houses_can_only_be_in_metres(tmp_path):
    terraces = write_obj(tmp_path / "terraces/town.obj", lambda points: points * (0.4, 1, 1.5))
    assert views_of(terraces, views=1, **BARE)[0].facts["camera"].metres_per_unit == 1


def test_labels_depth_and_camera_agree_with_the_mesh_after_a_crop_and_flip(mesh, tmp_path):
    camera = write_poses(tmp_path / "poses.csv", (-40, -60, 70, 25, 50, 70))
    (whole,) = views_of(mesh, camera=camera, **BARE)
    for sample in (whole, flip(crop(whole, 9, 5, 100, 80))):
        x, _, z = np.moveaxis(points_of(sample), 2, 0)
        for name, west, east in (("road", -10, 20), ("water", 20, 50), ("building", -30, -18)):
            assert (
                west - 0.02
                < x[pixels_of(sample, name)].min()
                < x[pixels_of(sample, name)].max()
                < east + 0.02
            )
        assert np.abs(z[pixels_of(sample, "road")]).max() < 0.02
        tops = [z[each.mask.window][each.mask.pixels].max() for each in objects_of(sample, "building")]
        assert sorted(tops) == pytest.approx([6, 7], abs=0.02)


@pytest.mark.parametrize("format", ["ply", "stl", "glb", "obj"])
def test_each_format_gives_the_same_depth(mesh, tmp_path, format):
    file = tmp_path / f"other/town.{format}"
    if format == "obj":
        write_obj(file, start="\ufeffmtllib ../nowhere.mtl\r\n", end="\r\n")
    else:
        file.parent.mkdir()
        triangles = np.concatenate([each for _, _, each in town()])
        trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles)).export(file)
    camera = write_poses(tmp_path / "poses.csv", (0, -40, 60, 0, 60, 60))
    (plain,), (other,) = (views_of(path, camera=camera, **BARE) for path in (mesh, file))
    assert np.allclose(plain.facts["depth"], other.facts["depth"], atol=0.01)
    assert pixels_of(other, "road").any() == (format == "obj")  # the others name nothing


def test_props_stand_on_suitable_ground_and_keep_their_tracks(mesh, tmp_path):
    camera = write_poses(tmp_path / "poses.csv", (0, 0, 90, 0, 90, 50), (4, 6, 80, 30, 90, 50))
    camera = replace(camera, size=(320, 256))
    frames = views_of(
        mesh, camera=camera, surroundings=False, props=PropSettings(cars=5, people=5, clutter=0)
    )
    places = []
    for frame in frames:
        points = points_of(frame)
        cars, people = points[pixels_of(frame, "car")], points[pixels_of(frame, "person")]
        assert -10.5 < cars[:, 0].min() < cars[:, 0].max() < 20.5 and cars[:, 2].max() < 2.2
        assert people[:, 0].max() < 20.5 and people[:, 2].max() < 2
        found = objects_of(frame, "car")
        places.append({o.facts["track_id"]: points[o.mask.window][o.mask.pixels].mean(0) for o in found})
        assert len(places[-1]) == len(found)
    shifts = [np.linalg.norm(places[0][track] - places[1][track]) for track in places[0].keys() & places[1]]
    assert len(shifts) > 5 and np.median(shifts) < 0.3 and max(shifts) < 3


def test_frames_of_a_path_share_style_and_gain(mesh, tmp_path):
    """The second camera is 30 pixels further east, and so sees much more water."""
    camera = write_poses(tmp_path / "poses.csv", (0, 0, 32, 0, 90, 90), (15, 0, 32, 0, 90, 90))
    shaded = Shaded(ShadedSettings(unevenness=0))
    with torch.inference_mode():
        shaded.sensor.shift[0] = -9  # local contrast is not the gain
        first, second = (
            [v.image.astype(float) for v in shaded.variants(frame, 2, 0)]
            for frame in views_of(mesh, camera=camera, **BARE)
        )
    road = np.s_[20:76, 60:90], np.s_[20:76, 30:60]
    assert np.abs(first[0][road[0]] - second[0][road[1]]).mean() < 4 < np.abs(first[0] - first[1]).mean()


def test_the_sun_warms_the_road_but_not_a_shadow(mesh, tmp_path):
    camera = write_poses(tmp_path / "poses.csv", (-12, -12, 40, 0, 90, 60))
    (view,) = views_of(mesh, camera=camera, hours=(16.2, 16.2), **BARE)
    x, y, _ = np.moveaxis(points_of(view), 2, 0)
    shadow, sunny = ((x > west) & (x < west + 4) & (np.abs(y + 8) < 4) for west in (-8, 5))
    with torch.inference_mode():
        images = [variant.image for variant in Shaded(ShadedSettings(unevenness=0)).variants(view, 4, 0)]
    assert not view.facts["sunlight"][shadow].any()
    assert all(image[shadow].mean() + 15 < image[sunny].mean() for image in images)


def test_a_users_own_car_is_placed_at_a_cars_size(mesh, tmp_path):
    trimesh.creation.box((1000, 500, 2000)).export(tmp_path / "crate.stl")
    props = PropSettings(cars=5, clutter=0, meshes={"car": str(tmp_path / "crate.stl")})
    with pytest.raises(InputError, match=r"crate.stl.*source.props.up"):
        opened(mesh, props=props)
    camera = write_poses(tmp_path / "poses.csv", (5, 0, 60, 0, 90, 50))
    (view,) = views_of(mesh, camera=camera, props=replace(props, up="y"))
    assert np.median(points_of(view)[pixels_of(view, "car"), 2]) == pytest.approx(4.5 / 4, rel=0.07)


def test_a_views_hash_follows_the_mesh_and_keys_but_not_the_folder(mesh, tmp_path):
    def first_hash(path, **keys):
        source = opened(path, **keys)
        return source.reader.fetch(source.items.to_pylist()[0]).hash

    assert first_hash(mesh) == first_hash(write_obj(tmp_path / "copy/town.obj"), views=9)
    assert first_hash(mesh) != first_hash(mesh, seed=1)
    assert first_hash(mesh) != first_hash(write_obj(tmp_path / "wider/town.obj", lambda points: points * 1.1))


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("cloud.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no faces"),
        ("cut.ply", "ply\nformat binary_little", "cannot be read"),
        ("huge.ply", f"ply\nformat ascii 1.0\nelement face {files.MAX_FACES + 1}\n", "simplify"),
        ("lump.stl", trimesh.creation.icosphere(1).export(file_type="stl_ascii"), "source.up.*source.unit"),
        ("up.gltf", json.dumps({"buffers": [{"uri": "%2e%2e/secret.bin"}]}), "outside the folder"),
        ("fan.gltf", gltf({"mode": 6}, {}), "triangle fans"),
        ("packed.gltf", gltf({}, {"normalized": True}), "normalised"),
        (
            "crowd.gltf",
            json.dumps({"nodes": [{"extensions": {"EXT_mesh_gpu_instancing": {}}}]}),
            "instancing",
        ),
        ("short.obj", "v 0 0\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "lacks a coordinate"),
        ("zero.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 0 1 2\n", "before the first"),
        ("lost.gltf", json.dumps({"buffers": [{"uri": "lost.bin"}]}), "lost.bin is missing"),
    ],
    ids=lambda value: value[:9],
)
def test_a_bad_mesh_is_refused_by_name_and_rejected_among_good_ones(mesh, name, content, said):
    (mesh.parent / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}.*{said}"):
        opened(mesh.parent / name)
    items = opened(mesh.parent).items.to_pylist()
    assert [item["source_id"] for item in items if item["reason"]] == [name] and len(items) == 4


def test_the_textures_of_a_model_in_another_format_are_not_taken_for_renders(tmp_path):
    write(tmp_path, {"city.FBX": "Kaydara", "textures/brick.png": photo()})
    for path in (tmp_path, tmp_path / "city.FBX"):
        with pytest.raises(InputError, match=r"city\.FBX cannot be read; export it"):
            opened(path)
    assert len(opened(tmp_path, format="images").items) == 1


def test_a_pose_file_may_come_from_a_spreadsheet_and_a_bad_line_is_named(mesh, tmp_path):
    camera = write_poses(tmp_path / "poses.csv", (0, 0, 50.5, 0, 90, 60), (0, 0, "high", 0, 90, 60))
    with pytest.raises(InputError, match=r"line 3 of .*poses.csv"):
        opened(mesh, camera)
    (tmp_path / "poses.csv").write_bytes("\ufeffX;Y;Z;Yaw;Pitch\r\n0;0;50,5;0;90\r\n;;;;\r\n".encode())
    (view,) = views_of(mesh, camera=camera, **BARE)
    assert view.facts["camera"].altitude == pytest.approx(50.5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("RoadWall", "road"), ("CarPark_02", "road"), ("carpet", None), ("street_lamps", "structure")],
)
def test_names_are_read_by_word(name, expected):
    assert class_named(name) == expected


def test_concave_polygons_and_relative_indices_keep_their_area():
    rng = np.random.default_rng(0)
    for count in range(4, 24):
        angles = (np.arange(count) + rng.uniform(0, 0.9, count)) * 2 * np.pi / count
        x, y = rng.uniform(1, 9, count) * [np.cos(angles), np.sin(angles)]
        text = "".join(f"  v {a} 5 {b}\n" for a, b in zip(x, y, strict=True))
        text += f"f {' '.join(f'{n}//1' for n in range(-count, 0))} # roof\nv 0 0 0\n"
        (piece,) = read_obj(text.encode())
        shoelace = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
        assert trimesh.triangles.area(piece.triangles).sum() == pytest.approx(shoelace)


def test_only_single_things_of_a_plausible_size_are_instances():
    def piece(name, number, east, size, material=""):
        box = trimesh.creation.box(size).triangles + np.array([east, 0, 0])
        return Piece(box, (material,), (Node(name, number),))

    car, house = (4.4, 1.8, 1.5), (15, 12, 9)
    pieces = [
        *(piece("Street_Car", 1, 0, car, material) for material in ("Steel", "Brick_Red")),
        piece("Street_Car", 2, 9, car),
        *(piece("Car_row", 3, east, car) for east in (20, 25)),
        piece("Bus_Terminal", 4, 50, house, "facade"),
        piece("Building_1", 5, 80, house, "Concrete"),
        piece("Buildings", 6, 110, house),
    ]
    classes, numbers = zip(*identify(pieces, {}), strict=True)
    assert classes == ("car",) * 5 + ("building",) * 3
    assert numbers == (1, 1, 2, 0, 0, 3, 4, 0)


def test_keys_that_miss_the_mesh_are_refused(mesh, tmp_path):
    with pytest.raises(InputError, match=r"source.materials.*Raod"):
        opened(mesh, materials={"Raod": "water"})
    with pytest.raises(InputError, match="mesh file's coordinates"):
        opened(mesh, write_poses(tmp_path / "poses.csv", (85e3, 447e3, 60, 0, 90, 60)))
    with pytest.raises(InputError, match="looks down"):
        opened(mesh, write_poses(tmp_path / "poses.csv", (0, 0, 60, 0, -90, 60)))


def test_the_fit_learns_a_sensors_softness_and_level_from_ready_made_renders():
    rng = np.random.default_rng(0)
    scenes = np.kron(rng.uniform(0, 255, (2, 9, 11)), np.ones((7, 7))).astype(np.float32)
    renders = [Sample(str(n), scene.astype(np.uint8)) for n, scene in enumerate(scenes)]
    real = [(40 + 0.4 * blur(scene, 1.8)).astype(np.uint8) for scene in scenes]
    settings = ShadedSettings(steps=15, learning_rate=0.1)

    def gaps(translator):
        with torch.inference_mode():
            made = [each.image for render in renders for each in translator.variants(render, 4, 0)]
        return abs(np.mean(made) - np.mean(real)), spectrum_distance(
            *(mean_spectrum(x, 60) for x in (made, real))
        )

    fitted = fit(lambda: ShadedMethod(settings, renders, [Sample("", image) for image in real]))
    assert np.all(np.less(gaps(fitted), 0.7 * np.array(gaps(Shaded(settings)))))


def test_the_real_meshes(data):
    source = opened(data / "meshes", views=1)
    reasons = {item["source_id"]: item["reason"] for item in source.items.to_pylist() if item["reason"]}
    assert reasons == {"b9_points.ply": "no_faces", "sceaux_castle.ply": "unknown_bearings"}
    (truck,) = views_of(data / "meshes/CesiumMilkTruck.glb", views=1, **BARE)
    assert len(objects_of(truck, "car")) == 1 and not objects_of(truck, "car")[0].iscrowd
    assert np.array_equal(pixels_of(truck, "car"), truck.facts["depth"] > 0)
    (castle,) = views_of(data / "meshes/sceaux_castle.ply", views=1, up="-z", unit=6, **BARE)
    assert castle.facts["depth"].any()


def test_a_run_publishes_depth_cameras_and_tracks(factory, cluster, mesh, tmp_path):
    write_poses(tmp_path / "poses.csv", (0, 0, 50, 0, 90, 60), (0, 5, 50, 0, 90, 60))
    keys = f"source.camera.poses={tmp_path / 'poses.csv'}", "source.camera.size=[96,64]"
    result = factory(
        "run", "mesh_to_infrared", f"source.path={mesh}", f"output.path={tmp_path / 'out'}", *keys
    )
    factory("verify", tmp_path / "out")
    rows = pq.read_table(f"{result['release']}/data").sort_by("frame").to_pylist()
    assert [(row["sequence"], row["frame"], row["camera"]["position"]) for row in rows] == [
        ("path", 0, [0, 0, 50]),
        ("path", 1, [0, 5, 50]),
    ]
    assert np.median(Image.open(io.BytesIO(rows[0]["depth"]["bytes"]))) == 50
    first, second = ({each["track_id"] for each in row["objects"]} for row in rows)
    assert first & second
