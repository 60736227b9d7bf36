"""Each recipe and command from a cold start, on a small and a large input, beside what it replaces."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count as counter
from pathlib import Path
from typing import Any

from benchmarks import drawn
from benchmarks.commands import timed
from benchmarks.sources import streets
from benchmarks.timing import Row, duration, gain_row
from factory.storage import locate

GRAY = "translator.preset=gray"
PEERS = {  # a program of `benchmarks.peers`, and its name in the table
    "published_thermal": "published",
    "published_mesh": "trimesh and CycleGAN",
    "published_sar": "published",
    "published_radar": "published",
    "munit_training": "MUNIT",
    "mshnet_training": "MSHNet",
    "mshnet_prediction": "MSHNet",
    "ray_data": "Ray Data",
}


@dataclass
class Bench:
    """`peers` is a Python with Datumaro and supervision."""

    folder: Path
    peers: str
    like: str | None
    small_only: bool = False

    def __post_init__(self) -> None:
        self._numbers = counter()
        self.result: dict[str, Any] = {}  # of the last command

    def sizes[Size](self, small: Size, large: Size) -> list[Size]:
        return [small] if self.small_only else [small, large]

    def new(self) -> Path:
        return self.folder / str(next(self._numbers))

    def streets(self, count: int, edition: int = 0) -> Path:
        folder = self.folder / f"streets-{count}-{edition}"
        return folder if folder.exists() else streets(folder, range(count), self.like, edition)

    def command(self, *words: object) -> float:
        done = timed(*words)
        self.result = done.result
        return done.seconds

    def recipe(self, command: str, name: str, source: Path, *keys: str) -> float:
        return self.command(command, name, f"source.path={source}", f"output.path={self.new()}", *keys)

    def fitted(self, name: str, source: Path, *keys: str) -> str:
        """The key that reuses a short fit."""
        self.recipe("train", name, source, *keys)
        return f"translator.weights={self.result['translator']}"

    @cached_property
    def target(self) -> str:
        source = self.streets(40, edition=1) / "images"
        self.recipe("run", "rgb_to_thermal", source, GRAY)
        return f"target.path={self.result['release']}/coco/train/images"

    def peer(self, program: str, source: Path, count: int) -> tuple[float, str]:
        library = program.partition("_")[0]
        python = self.peers if library in ("datumaro", "supervision") else sys.executable
        (output := self.new()).mkdir()
        command = [python, "-m", "benchmarks.peers", program, str(source), str(output), str(count)]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise SystemExit(done.stderr)
        locate(output).delete()
        rest = float(done.stdout.split()[-1])
        return seconds + rest, PEERS.get(program, library) + " ≈" * bool(rest)

    def beside(self, name: str, ours: float, source: Path, count: int, *programs: str) -> Row:
        baseline, peer = min(self.peer(program, source, count) for program in programs)
        return gain_row(name, ours, baseline, peer=peer)


def _within(name: str, seconds: float, limit: float) -> Row:
    return Row(name, duration(seconds), target=duration(limit), met=seconds <= limit)


def thermal(bench: Bench) -> Iterator[Row]:
    weights = bench.fitted("rgb_to_thermal", bench.streets(100), bench.target, "translator.steps=20")
    for count in bench.sizes(100, 1000):
        ours = bench.recipe("run", "rgb_to_thermal", source := bench.streets(count), weights)
        row = bench.beside(
            f"`run rgb_to_thermal`, {count:,} images", ours, source, count, "published_thermal"
        )
        yield row._replace(target="2x, and 30 s", met=row.met and ours <= 30) if count == 100 else row
        ours = bench.recipe("preview", "rgb_to_thermal", source, weights)
        yield bench.beside(f"`preview`, 12 of {count:,}", ours, source, 12, "published_thermal")


def gray(bench: Bench) -> Iterator[Row]:
    for count in bench.sizes(100, 20_000):
        source = bench.streets(count) / "images"
        ours = bench.recipe("run", "rgb_to_thermal", source, GRAY, "output.formats=[parquet]")
        yield bench.beside(f"`run` with `gray`, {count:,} images", ours, source, count, "ray_data")


def mesh(bench: Bench) -> Iterator[Row]:
    source = drawn.city(bench.folder / "city.obj")
    for views in bench.sizes(20, 200):
        ours = bench.recipe("run", "mesh_to_infrared", source, f"source.views={views}")
        yield bench.beside(f"`run mesh_to_infrared`, {views} views", ours, source, views, "published_mesh")


def sar(bench: Bench) -> Iterator[Row]:
    scenes = {side: drawn.sar_scene(bench.new(), side) for side in bench.sizes(2048, 8192)}
    optical = f"target.path={bench.streets(100)}/images"
    weights = bench.fitted("sar_to_optical", scenes[2048], optical, "translator.steps=20")
    for side, source in scenes.items():
        ours, name = bench.recipe("run", "sar_to_optical", source, weights), f"{side:,} pixels square"
        yield bench.beside(f"`run sar_to_optical`, {name}", ours, source, (side // 256) ** 2, "published_sar")


def radar(bench: Bench) -> Iterator[Row]:
    folders = {count: drawn.radar_frames(bench.new(), count) for count in bench.sizes(10, 150)}
    weights = bench.fitted("radar_restore", folders[10], "translator.steps=150")
    for count, source in folders.items():
        ours = bench.recipe("run", "radar_restore", source, weights)
        yield bench.beside(f"`run radar_restore`, {count} frames", ours, source, count, "published_radar")


def small_targets(bench: Bench) -> Iterator[Row]:
    """Implants have no peer, so the race is to a detector, at equal steps."""
    for count, steps in bench.sizes((40, 100), (400, 300)):
        source = drawn.infrared_frames(bench.new(), count)
        making = bench.recipe("run", "small_targets", source)
        keys = f"detector.steps={steps}", "evaluation.seeds=1", "evaluation.control=false"
        training = bench.command("evaluate", bench.result["release"], f"test.path={source}", *keys)
        baseline, peer = bench.peer("mshnet_training", source, steps)
        yield gain_row(
            f"`run small_targets` and `evaluate`, {count} frames", making + training, baseline, 2, peer
        )
        yield gain_row(f"`evaluate` alone, {steps} steps", training, baseline, 2, peer)
        images = source / "images"
        ours = bench.command("predict", bench.result["detector"], images, f"output.path={bench.new()}")
        yield bench.beside(f"`predict`, {count} frames", ours, images, count, "mshnet_prediction")


def fits(bench: Bench) -> Iterator[Row]:
    """At equal steps, though the published method needs thousands of times as many as `fast`."""
    source = bench.streets(100)
    for steps, trials in bench.sizes((20, 2), (200, 4)):
        ours = bench.recipe("train", "rgb_to_thermal", source, bench.target, f"translator.steps={steps}")
        baseline, peer = bench.peer("munit_training", source, steps)
        yield gain_row(f"`train`, {steps} steps", ours, baseline, 2, peer)
        keys = bench.target, "translator.steps=20", f"tune.trials={trials}", "tune.sample=16"
        ours = bench.recipe("tune", "rgb_to_thermal", source, *keys)
        yield bench.beside(
            f"`tune`, {trials} trials of 20 steps", ours, source, 20 * trials, "munit_training"
        )


def realism(bench: Bench) -> Iterator[Row]:
    for count in bench.sizes(24, 200):
        (both := bench.new()).mkdir()
        for edition, name in enumerate(("made", "real")):
            (both / name).symlink_to(bench.streets(count, edition))
        ours = bench.command(
            "realism", both / "made/images", both / "real/images", "--page", both / "page.html"
        )
        yield bench.beside(f"`realism`, {count} images a side", ours, both, count, "torchmetrics")


def _as_coco_download(release: Path, folder: Path) -> Path:
    """A release's boxes in the folders that other libraries insist on."""
    coco = json.loads((release / "coco/train/instances.json").read_text())
    for entry in coco["images"]:
        entry["file_name"] = Path(entry["file_name"]).name
    for entry in coco["annotations"]:
        entry["segmentation"] = []
    shutil.copytree(release / "coco/train/images", folder / "images/train")
    (folder / "annotations").mkdir()
    (folder / "annotations/instances_train.json").write_text(json.dumps(coco))
    return folder


def releases(bench: Bench) -> Iterator[Row]:
    for count in bench.sizes(100, 10_000):
        bench.recipe("run", "rgb_to_thermal", bench.streets(count), GRAY, "source.instances=blobs")
        release = Path(bench.result["release"])
        output, coco, rows = release.parents[1], _as_coco_download(release, bench.new()), f"{count:,} rows"

        ours = bench.command("inspect", coco)
        peers = "datumaro_inspect", "supervision_inspect"
        yield bench.beside(f"`inspect`, a COCO source of {count:,}", ours, coco, count, *peers)
        yield _within(f"`inspect`, a release of {rows}", bench.command("inspect", release), 2)
        ours = bench.command("verify", release)
        row = bench.beside(f"`verify`, {rows}", ours, release, count, "datasets")
        yield row._replace(target="2x, and 2 s", met=row.met and ours <= 2) if count == 100 else row
        ours = bench.command("export", release, "--format", "yolo", "--to", bench.new())
        yield bench.beside(
            f"`export` to YOLO, {rows}", ours, coco, count, "datumaro_export", "supervision_export"
        )

        bench.command(
            "run",
            "rgb_to_thermal",
            f"source.path={bench.streets(100)}",
            f"output.path={output}",
            GRAY,
            "seed=1",
            "source.allow_shrink=true",
        )
        for words in (
            ("promote", release),
            ("pin", output),
            ("prune", output, "--keep", 1, "--grace-hours", 0),
        ):
            yield Row(f"`{words[0]}`, {rows}", duration(bench.command(*words)))


def others(bench: Bench) -> Iterator[Row]:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "factory", "--help"], check=True, capture_output=True)
    yield _within("`--help`", time.perf_counter() - start, 0.3)
    yield Row(
        "`schedule`",
        duration(bench.recipe("schedule", "rgb_to_thermal", bench.streets(100), "--cron=0 2 * * *")),
    )
    yield Row("`demo`", duration(bench.command("demo", bench.new())))


PARTS = {
    part.__name__: part
    for part in (thermal, gray, mesh, sar, radar, small_targets, fits, realism, releases, others)
}
