"""Finding our own error inside Ray's."""

import errno
import traceback

from factory.errors import FactoryError

FINAL = (errno.ENOSPC, errno.EDQUOT)


def explain(error: BaseException) -> FactoryError:
    """The error that a worker raised if it was one of ours, else a summary; the log has the traceback."""
    pending = [error]
    while pending:
        error = pending.pop(0)
        if type(error).__module__ == FactoryError.__module__ and isinstance(error, FactoryError):
            return error
        if cause := getattr(error, "cause", None) or error.__cause__:
            pending.append(cause)
        pending += getattr(error, "worker_failures", {}).values()
    if type(error).__module__ == "builtins" and isinstance(error, OSError) and error.errno in FINAL:
        return FactoryError(f"{error}; free some space, and run the same command again")
    summary = " ".join(line.strip() for line in traceback.format_exception_only(error))
    return WorkerError(f"a worker failed: {summary}")


class WorkerError(FactoryError):
    """A failure that another attempt may not meet."""
