"""The cores and the device that a process uses."""

import cv2
import pyarrow as pa
import torch


def use_threads(count: int) -> None:
    torch.set_num_threads(count)
    cv2.setNumThreads(count)
    pa.set_cpu_count(count)


def local_device(wanted: str) -> str:
    """For a command that runs without Ray, given `compute.device`."""
    return "cuda" if wanted == "gpu" or (wanted == "auto" and torch.cuda.is_available()) else "cpu"
