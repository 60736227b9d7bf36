"""The cores and the device that a process uses."""

import os
import sys

import cv2
import pyarrow as pa


def use_threads(count: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(count)  # for a torch that is imported later, if at all
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)
    cv2.setNumThreads(count)
    pa.set_cpu_count(count)


def local_device(wanted: str) -> str:
    """For a command that runs without Ray, given `compute.device`."""
    import torch

    return "cuda" if wanted == "gpu" or (wanted == "auto" and torch.cuda.is_available()) else "cpu"
