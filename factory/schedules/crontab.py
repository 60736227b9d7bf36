"""A line for a crontab."""

import os
import shlex
from collections.abc import Sequence

from factory.errors import InputError

LONGEST_COMMAND = 998  # Debian's cron refuses more
# Cron starts a command with almost no environment. None of these is a secret.
CARRIED = (
    *("RAY_ADDRESS", "RAY_AUTH_TOKEN_PATH", "AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"),
    *("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CA_BUNDLE"),
    *("AWS_EC2_METADATA_DISABLED", "HF_HOME", "HF_HUB_OFFLINE", "PYTHONPATH"),
)


def crontab_line(times: str, command: Sequence[str], log: str) -> str:
    """It runs `command` from the current folder, with today's settings, and appends its output to `log`."""
    settings = [f"{name}={value}" for name in CARRIED if (value := os.environ.get(name)) and "@" not in value]
    words = ["env", *settings, *command] if settings else command
    shell = f"cd {shlex.quote(os.getcwd())} && {shlex.join(words)} >> {shlex.quote(log)} 2>&1"  # noqa: PTH109
    if "\n" in shell or "\r" in shell:
        raise InputError("a crontab line cannot hold a line break; put that value in the recipe file")
    # To cron, % ends the command, and crons differ on a backslash before a backslash. Here each stands
    # inside single quotes, so a pair of quotes after it keeps it apart from whatever follows.
    escaped = shell.replace("\\", "\\''").replace("%", "\\%")
    if len(os.fsencode(escaped)) > LONGEST_COMMAND:
        raise InputError(
            f"cron takes at most {LONGEST_COMMAND} bytes of command; put the keys in a recipe file, "
            "or with --cluster use fewer or shorter ones"
        )
    return f"{times} {escaped}"
