"""Keeping a worker to its share of the cores."""

import cv2
import pyarrow as pa
import torch


def use_threads(count: int) -> None:
    torch.set_num_threads(count)
    cv2.setNumThreads(count)
    pa.set_cpu_count(count)
