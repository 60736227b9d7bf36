"""Timing a command as a user would start it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

# Says how many images the command's own process opened, and its peak memory without that of Ray's processes.
WRAPPER = """
import sys
from benchmarks.timing import peak_gigabytes
from factory.cli import main
opened = [0]
def count(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".jpg"):
        opened[0] += 1
sys.addaudithook(count)
status = main(sys.argv[1:])
print(opened[0], peak_gigabytes())
sys.exit(status)
"""


@dataclass(frozen=True)
class Timed:
    seconds: float
    gigabytes: float
    images_opened: int
    result: dict[str, Any]


def timed(*words: object) -> Timed:
    os.sync()  # so that it does not wait for what was written before
    with tempfile.TemporaryFile("w+") as said:
        start = time.perf_counter()
        command = [sys.executable, "-c", WRAPPER, *map(str, words), "--json"]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=said, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            said.seek(0)
            raise SystemExit(said.read())
    result, usage = done.stdout.splitlines()
    opened, peak = usage.split()
    return Timed(seconds, float(peak), int(opened), json.loads(result))
