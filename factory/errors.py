"""The failures that users can act on. Each message names the file or key, the cause and the remedy."""


class FactoryError(Exception):
    exit_status = 1
    status = "failed"


class InputError(FactoryError):
    """The command, the recipe or the input as a whole is wrong."""

    exit_status = 2
    status = "invalid"


class AccessError(FactoryError):
    """A store or a cluster is out of reach, or lacks what the recipe asks of it."""

    exit_status = 2
    status = "invalid"


class BusyError(FactoryError):
    """Another run holds the output."""

    exit_status = 4
    status = "busy"


class Reject(Exception):
    """One item cannot be used. It is counted under `reason`, a short slug, and the run goes on."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"
