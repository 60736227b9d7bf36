"""Reading releases as a stranger would, and running the command as a process of its own."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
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


def kill_when(words, condition, seconds=240):
    """Start a command, and kill it with all that it started once `condition` holds."""
    process = subprocess.Popen([*COMMAND, *map(str, words)], start_new_session=True)
    deadline = time.monotonic() + seconds
    try:
        while not condition():
            assert process.poll() is None, "it ended before it could be killed"
            assert time.monotonic() < deadline
            time.sleep(0.02)
    finally:
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(process.pid).children(recursive=True)
            os.killpg(process.pid, signal.SIGKILL)
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()
