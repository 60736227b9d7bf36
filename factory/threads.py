"""The cores and the device that a process uses."""

import math
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import pyarrow as pa

# A container's processor time and the period that it is for, under cgroups 2 and 1.
QUOTAS = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
MOST_THREADS = 4  # each holds a network's features, and needs the interpreter between its layers


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """A container sees all of its host's."""
    cores = os.process_cpu_count() or 1
    for files in QUOTAS:
        with suppress(OSError, ValueError):  # no limit is "max", or -1
            quota, period = (int(word) for file in files for word in (cgroup / file).read_text().split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def use_threads(count: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(count)  # for a torch that is imported later, if at all
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)
    cv2.setNumThreads(count)
    pa.set_cpu_count(count)


@contextmanager
def torch_threads() -> Iterator[ThreadPoolExecutor]:
    """Threads that share torch's cores. Several images side by side keep them busier than one does."""
    import torch

    cores = torch.get_num_threads()
    count = min(cores, MOST_THREADS)
    try:
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(cores // count,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(cores)


def local_device(wanted: str) -> str:
    """For a command that runs without Ray, given `compute.device`."""
    import torch

    return "cuda" if wanted == "gpu" or (wanted == "auto" and torch.cuda.is_available()) else "cpu"
