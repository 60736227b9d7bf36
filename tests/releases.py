"""Reading releases as a stranger would, and running the command as a process of its own."""

import hashlib
import io
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from PIL import Image

COMMAND = [sys.executable, "-m", "factory"]


def latest(output):
    return Path(output) / json.loads((Path(output) / "latest.json").read_text())["release"]


def manifest(release):
    return json.loads((Path(release) / "manifest.json").read_text())


def rows(release):
    return sorted(pq.read_table(Path(release) / "data").to_pylist(), key=lambda row: row["id"])


def pixels(cell):
    return np.asarray(Image.open(io.BytesIO(cell["bytes"])))


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def contents(read, output):
    """The rows of an output's latest release, as a reader finds them, who checks that it is whole."""
    if (pointer := read(f"{output}/latest.json")) is None:
        return None
    release = f"{output}/{json.loads(pointer)['release']}"
    described, tables = json.loads(read(f"{release}/manifest.json")), []
    for shard in described["shards"]:
        data = read(f"{release}/{shard['path']}")
        assert hashlib.sha256(data).hexdigest() == shard["sha256"]
        tables.append(pq.read_table(io.BytesIO(data)))
    if "coco" in described["recipe"]["output"]["formats"]:
        assert len(json.loads(read(f"{release}/coco/train/instances.json"))["images"]) == sum(
            map(len, tables)
        )
    return sorted((row for table in tables for row in table.to_pylist()), key=lambda row: row["id"])


@contextmanager
def watched(read, output):
    """A reader keeps resolving `latest.json` in the meantime, and must always find a whole release."""
    ended = threading.Event()

    def watch():
        while not ended.wait(0.3):
            contents(read, output)

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield
        finally:
            ended.set()
        watching.result()
