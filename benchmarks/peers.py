"""What one would run in place of each command: python -m benchmarks.peers NAME SOURCE OUTPUT COUNT

Each is a whole program on all cores, and imports only what it needs. One that yields after each of its
`count` items is stopped when it has shown its pace, and prints the seconds that the rest would take.
"""

import sys
import time
from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path

PATIENCE_SECONDS = 6


def _gray(file: Path):
    import cv2

    return cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)


def _generator(blocks: int):
    """The published CycleGAN generator, from one gray image to 8-bit colour."""
    import torch

    from benchmarks.cyclegan_baseline import plain_generator
    from factory.models.cyclegan import Generator
    from factory.models.pixels import to_colour, to_network

    network = torch.no_grad()(plain_generator(Generator(64, blocks), 64, blocks))
    return lambda image: to_colour(network(to_network(image).contiguous()))[0].numpy()


def _mshnet():
    from benchmarks.small_targets_speed import detectors

    return detectors()[1]


def published_thermal(source: Path, output: Path, count: int) -> Iterator[None]:
    import torch

    from benchmarks.baseline import Baseline
    from factory.settings.gan import EdgeMunitSettings
    from factory.translators.gan import EdgeMunit

    baseline, styles = Baseline(EdgeMunit(EdgeMunitSettings()).state_dict()), torch.randn(20, 8)
    yield
    for file in sorted(source.glob("images/*")):
        (output / f"{file.stem}.png").write_bytes(baseline.run(file.read_bytes(), styles)[0])
        yield


def munit_training(source: Path, output: Path, count: int) -> Iterator[None]:
    import numpy as np

    from benchmarks.munit_baseline import PlainMunitTraining
    from factory.sample import Sample
    from factory.settings.gan import EdgeMunitSettings
    from factory.training.munit import EdgeMunitMethod

    samples = [Sample(file.name, _gray(file)) for file in sorted(source.glob("images/*"))[:8]]
    method, rng = EdgeMunitMethod(EdgeMunitSettings(), samples, samples), np.random.default_rng(0)
    plain = PlainMunitTraining(method)
    yield
    for step in range(count):
        yield plain.step(method.batch(step, rng)["real"])


def published_mesh(source: Path, output: Path, count: int) -> Iterator[None]:
    """Views from above by trimesh on Embree, without props or labels, then the generator."""
    import cv2
    import numpy as np
    import trimesh

    mesh, translate = trimesh.load_mesh(source), _generator(9)
    rays = np.dstack(
        [*np.meshgrid(np.linspace(-0.4, 0.4, 640), np.linspace(-0.3, 0.3, 512)), -np.ones((512, 640))]
    )
    rays, rng = rays.reshape(-1, 3), np.random.default_rng(0)
    yield
    for number in range(count):
        origins = np.broadcast_to([*rng.uniform(100, 500, 2), 90], rays.shape)
        normals = mesh.face_normals[mesh.ray.intersects_first(origins, rays)]
        render = (255 * np.abs(normals @ [0.3, 0.4, 0.8])).astype(np.uint8).reshape(512, 640)
        cv2.imwrite(str(output / f"{number}.png"), translate(render)[..., 0])
        yield


def published_sar(source: Path, output: Path, count: int) -> Iterator[None]:
    """Tiles of 256 pixels, without the overlap that would hide their seams."""
    import cv2
    import numpy as np
    import rasterio

    translate = _generator(6)
    with rasterio.open(source / "scene.tif") as scene:
        low, high = np.percentile(np.log10(scene.read(1, out_shape=(1000, 1000))), (1, 99))
        yield
        for top, left in product(range(0, scene.height, 256), range(0, scene.width, 256)):
            levels = np.log10(scene.read(1, window=((top, top + 256), (left, left + 256))))
            tile = np.interp(levels, (low, high), (0, 255)).astype(np.uint8)
            cv2.imwrite(str(output / f"{top}-{left}.png"), translate(tile))
            yield


def published_radar(source: Path, output: Path, count: int) -> Iterator[None]:
    import cv2
    import numpy as np
    import torch

    from benchmarks.radar_speed import PlainUNet
    from factory.models.partial_unet import partial_unet

    network = torch.no_grad()(PlainUNet(partial_unet(64)).eval())
    yield
    for file in sorted(source.iterdir()):
        echo = _gray(file).astype(np.float32)
        bright = cv2.blur(echo, (9, 9)) - cv2.blur(echo, (45, 45)) >= 40
        holes = cv2.dilate(bright.view(np.uint8), np.ones((7, 7)))
        planes = np.pad(np.stack([echo / 255, 1 - holes]), [(0, 0), *[(0, -len(echo) % 128)] * 2])
        filled = network(torch.from_numpy(planes)[None])[0, : len(echo), : len(echo)].numpy()
        cv2.imwrite(
            str(output / file.name), np.where(holes, 255 * filled, echo).clip(0, 255).astype(np.uint8)
        )
        yield


def mshnet_training(source: Path, output: Path, count: int) -> Iterator[None]:
    import numpy as np
    import torch

    from benchmarks.small_targets_speed import BATCH, stepper

    step, names = stepper(_mshnet()), cycle(sorted(file.name for file in source.glob("images/*")))
    yield
    for _ in range(count):
        batch = [next(names) for _ in range(BATCH)]
        images, masks = (
            torch.from_numpy(np.stack([_gray(source / folder / name)[None, :, :256] for name in batch]))
            for folder in ("images", "masks")
        )
        yield step(images.float(), masks / 255)


def mshnet_prediction(source: Path, output: Path, count: int) -> Iterator[None]:
    import cv2
    import torch

    network = torch.no_grad()(_mshnet().eval().network)
    yield
    for file in sorted(source.iterdir()):
        logits = network(torch.from_numpy(cv2.resize(_gray(file), (256, 256)))[None, None].float())[0]
        cv2.imwrite(str(output / file.name), (255 * (logits[0, 0] > 0)).byte().numpy())
        yield


def _gray_pngs(batch: dict) -> dict:
    import cv2

    images = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in batch["image"])
    return {"image": [cv2.imencode(".png", image)[1].tobytes() for image in images], "path": batch["path"]}


def ray_data(source: Path, output: Path, count: int) -> None:
    from factory.engine.start import start_local

    with start_local():
        import ray.data

        images = ray.data.read_images(str(source), include_paths=True)
        images.map_batches(_gray_pngs, batch_size=64).write_parquet(str(output))


def torchmetrics(source: Path, output: Path, count: int) -> None:
    """FID and KID between the folders `made` and `real`. Each image goes through the network once."""
    import torch
    import transformers
    from PIL import Image
    from torchmetrics.image.fid import FrechetInceptionDistance
    from torchmetrics.image.kid import KernelInceptionDistance

    name = "facebook/dinov2-small"
    prepare = transformers.AutoImageProcessor.from_pretrained(name)
    network = torch.no_grad()(transformers.AutoModel.from_pretrained(name).eval())
    same = torch.nn.Identity()
    same.num_features = 384
    metrics = FrechetInceptionDistance(same), KernelInceptionDistance(same, subset_size=count)
    for folder in ("made", "real"):
        files = sorted(source.glob(f"{folder}/images/*"))
        for start in range(0, count, 8):
            pictures = [Image.open(file).convert("RGB") for file in files[start : start + 8]]
            features = network(**prepare(pictures, return_tensors="pt")).pooler_output
            for metric in metrics:
                metric.update(features, real=folder == "real")
    (output / "scores").write_text(str([metric.compute() for metric in metrics]))


def datasets(source: Path, output: Path, count: int) -> None:
    """The shards' checksums, and every picture of every row decoded."""
    import hashlib

    import datasets

    shards = sorted(source.glob("data/*.parquet"))
    for shard in shards:
        hashlib.sha256(shard.read_bytes())
    for _ in datasets.Dataset.from_parquet(list(map(str, shards)), cache_dir=str(output)):
        pass


def datumaro_export(source: Path, output: Path, count: int) -> None:
    import datumaro

    datumaro.Dataset.import_from(str(source), "coco_instances").export(str(output), "yolo", save_media=True)


def supervision_export(source: Path, output: Path, count: int) -> None:
    _supervision(source).as_yolo(str(output / "images"), str(output / "labels"), str(output / "data.yaml"))


def datumaro_inspect(source: Path, output: Path, count: int) -> None:
    """Every image decoded, and the classes counted."""
    import datumaro

    items = datumaro.Dataset.import_from(str(source), "coco_instances")
    str([(item.media.data.shape, [found.label for found in item.annotations]) for item in items])


def supervision_inspect(source: Path, output: Path, count: int) -> None:
    str([(image.shape, found.class_id) for _, image, found in _supervision(source)])


def _supervision(source: Path):
    import supervision

    paths = source / "images/train", source / "annotations/instances_train.json"
    return supervision.DetectionDataset.from_coco(*map(str, paths))


def main(name: str, source: str, output: str, count: str) -> None:
    rest = 0.0
    if items := globals()[name](Path(source), Path(output), int(count)):
        next(items)  # its start-up
        start = time.perf_counter()
        for done, _ in enumerate(items, 1):
            if (spent := time.perf_counter() - start) > PATIENCE_SECONDS:
                rest = spent / done * (int(count) - done)
                break
    print(rest)


if __name__ == "__main__":
    main(*sys.argv[1:])
