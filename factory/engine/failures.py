"""Finding our own error inside Ray's."""

import errno
import re
import traceback

from factory.errors import AccessError, FactoryError

RETRIES = 5
FINAL = (errno.ENOSPC, errno.EDQUOT)
# Only torch's own allocator has an error class; CUDA and its libraries raise a RuntimeError.
FULL_GPU = re.compile(r"CUDA (error: )?out of memory|CU(BLAS|DNN|FFT)_\w*ALLOC\w*_FAILED")
UNUSABLE_GPU = re.compile(r"not compiled with CUDA|no NVIDIA driver|NVIDIA driver on your system is too old")


class WorkerError(FactoryError):
    """A failure that another attempt may not meet."""


class GpuMemoryError(FactoryError):
    """A failure that fewer workers on each GPU may not meet."""


def check_deaths(deaths: int) -> None:
    if deaths > RETRIES:
        raise WorkerError(f"{deaths} workers died doing the same work; check their memory, and the log")


def explain(error: BaseException) -> FactoryError:
    """The error that a worker raised if it was one of ours, else a summary; the log has the traceback."""
    pending = [error]
    while pending:
        error = pending.pop(0)
        # Ray's wrapper of an error also inherits from that error's class.
        if isinstance(error, FactoryError) and not hasattr(error, "cause"):
            return error
        if cause := getattr(error, "cause", None) or error.__cause__:
            pending.append(cause)
        pending += getattr(error, "worker_failures", {}).values()
    if type(error).__module__ == "builtins" and isinstance(error, OSError) and error.errno in FINAL:
        return FactoryError(f"{error}; free some space, and run the same command again")
    summary = " ".join(line.strip() for line in traceback.format_exception_only(error))
    if FULL_GPU.search(summary):
        return GpuMemoryError(f"a GPU is too small; lower the image size or the batch. {summary}")
    if UNUSABLE_GPU.search(summary):
        return AccessError(
            f"torch cannot use a worker's GPU; repair it, or set compute.device=cpu. {summary}"
        )
    return WorkerError(f"a worker failed: {summary}")
