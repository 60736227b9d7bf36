"""The pipeline at scale: a million images, reruns, overhead, more workers, S3 and planning.

    python -m benchmarks.scale FOLDER [million rerun workers s3 planning]

It needs about 35 GB in FOLDER and an hour on two cores; `s3` needs SeaweedFS's `weed` on the PATH.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks.commands import Timed, timed
from benchmarks.sources import streets, tiny_images
from factory.engine.start import WORKER_SETTINGS
from factory.storage import locate
from tests.store import KEY, SECRET, SeaweedFS

GRAY = "translator.preset=gray"


def run(source: object, output: object, *keys: str) -> Timed:
    return timed("run", "rgb_to_thermal", f"source.path={source}", f"output.path={output}", *keys)


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def stages(done: Timed) -> str:
    manifest = json.loads((locate(done.result["release"]) / "manifest.json").read())
    return ", ".join(f"{name} {stage['seconds']:.0f} s" for name, stage in manifest["stages"].items())


def million(options: argparse.Namespace) -> Iterator[str]:
    each = []
    for count in (options.tiny // 10, options.tiny):
        source, output = tiny_images(options.folder / "tiny", count), emptied(options.folder / "out") / "tiny"
        # Only the smaller would get loose images by default, which would flatter the larger.
        first = run(source, output, GRAY, "output.image_files=false")
        each.append(first.seconds / count)
        yield f"{count:,} images: {first.seconds:.0f} s, driver {first.gigabytes:.2f} GB ({stages(first)})"
    yield f"time per image against the smaller run: {each[1] / each[0]:.2f}x"
    again = run(source, output, GRAY, "output.image_files=false")
    yield (
        f"unchanged rerun: {again.result['status']} in {again.seconds:.0f} s, "
        f"{again.seconds / first.seconds:.1%} of the first; driver {again.gigabytes:.2f} GB, "
        f"{again.images_opened} images opened"
    )
    verified, parts = (
        timed("verify", output),
        len(list(output.glob("releases/*/coco/train/instances-*.json"))),
    )
    yield f"verify: {verified.result['status']} in {verified.seconds:.0f} s; {parts} COCO files"


def start_up(options: argparse.Namespace, output: object, *keys: str) -> float:
    """The time of a run with one image for each worker."""
    source = streets(options.folder / "two", range(2), options.like)
    return run(source, output, "output.shard_images=1", *keys).seconds


def rerun(options: argparse.Namespace) -> Iterator[str]:
    count, output = options.streets, emptied(options.folder / "out")
    source = streets(emptied(options.folder / "streets"), range(count), options.like)
    fixed = start_up(options, output / "two")
    first = run(source, output / "streets")
    yield f"{count:,} images: {first.seconds:.0f} s, with {fixed:.0f} s of start-up ({stages(first)})"

    command = [sys.executable, "-m", "benchmarks.bare_loop", source, str(options.bare or count)]
    bare = float(subprocess.check_output(command, env=os.environ | WORKER_SETTINGS))
    rate = count / first.seconds / len(os.sched_getaffinity(0))
    yield f"images/s per core: {rate:.2f}, start-up included; a bare loop {bare:.2f}; {rate / bare:.0%}"

    added, changed, deleted = np.array_split(np.random.default_rng(0).permutation(count)[: count // 100], 3)
    streets(source, [*changed.tolist(), *(added + count).tolist()], options.like, edition=1)
    for number in deleted:
        (source / f"images/{number:06d}.jpg").unlink()
        (source / f"masks/{number:06d}.png").unlink()
    second = run(source, output / "streets")
    share = (second.seconds - fixed) / (first.seconds - fixed)
    yield f"rerun after a 1% change: {second.seconds:.0f} s, {share:.1%} without start-up ({stages(second)})"


def workers(options: argparse.Namespace) -> Iterator[str]:
    source, output = (
        streets(options.folder / "some", range(options.some), options.like),
        options.folder / "out",
    )
    fixed = start_up(options, emptied(output) / "two")
    one, two = (run(source, output / str(count), f"compute.workers={count}").seconds for count in (1, 2))
    yield (
        f"{options.some:,} images: 1 worker {one:.0f} s, 2 workers {two:.0f} s: {one / two:.2f}x, "
        f"or {(one - fixed) / (two - fixed):.2f}x without {fixed:.0f} s of start-up"
    )


def s3(options: argparse.Namespace) -> Iterator[str]:
    source, output = (
        streets(options.folder / "some", range(options.some), options.like),
        options.folder / "out",
    )
    local = run(source, emptied(output) / "local").seconds
    (output / "store").mkdir()
    with SeaweedFS(output / "store") as server:
        os.environ.update(
            AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET, AWS_EC2_METADATA_DISABLED="true"
        )
        os.environ.update(AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.port}")
        copy = locate(f"s3://{server.bucket}/rgb")
        copy.for_each(
            lambda file: (copy / file.path).write((source / file.path).read_bytes()), locate(source).walk()
        )
        time.sleep(20)  # SeaweedFS stalls some writes just after it has started
        process = psutil.Process(server.process.pid)
        before = sum(process.cpu_times()[:2])
        remote = run(copy, f"s3://{server.bucket}/out")
        serving = (sum(process.cpu_times()[:2]) - before) / len(os.sched_getaffinity(0))
        yield (
            f"{options.some:,} images: disk {local:.0f} s; S3 {remote.seconds:.0f} s, of which the server "
            f"had the cores for {serving:.0f} s: {(remote.seconds - serving) / local:.2f}x ({stages(remote)})"
        )


def planning(options: argparse.Namespace) -> Iterator[str]:
    for count in (options.tiny // 100, options.tiny // 10, options.tiny):
        source = tiny_images(options.folder / "tiny", count)
        plan = run(source, emptied(options.folder / "out") / "tiny", GRAY, "--dry-run")
        yield f"{count:,} images: planned in {plan.seconds:.1f} s and {plan.gigabytes:.2f} GB"


def main() -> None:
    parts = {part.__name__: part for part in (million, rerun, workers, s3, planning)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--like", help="a masks source whose frames the 320x240 images are made from")
    parser.add_argument("--tiny", type=int, default=1_000_000, help="64x64 images")
    parser.add_argument("--streets", type=int, default=20_000, help="320x240 images for `rerun`")
    parser.add_argument("--bare", type=int, help="how many of those the bare loop takes; by default all")
    parser.add_argument("--some", type=int, default=2_400, help="320x240 images for `workers` and `s3`")
    options = parser.parse_args()
    for name in options.parts:
        for line in parts[name](options):
            print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
