"""`factory verify`: whether a release is what its manifest says."""

from dataclasses import asdict

from factory.commands.result import Result
from factory.console import Console
from factory.output.verify import find_problems
from factory.release.manifest import open_release
from factory.storage import locate

SHOWN = 20
REMEDY = (
    "Delete what is damaged (for an export, all of its folder); `factory run` then publishes a sound release."
)


def verify(release: str, console: Console) -> Result:
    found = open_release(locate(release))
    problems, manifest = find_problems(found), found.manifest
    data = {
        "status": "failed" if problems else "ok",
        "release": found.folder,
        "counts": asdict(manifest.counts),
        "problems": problems,
    }
    if not problems:
        return Result(
            data, f"{found.folder} is sound: {manifest.counts.rows} rows in {len(manifest.shards)} shards"
        )
    more = [f"and {len(problems) - SHOWN} more"] if len(problems) > SHOWN else []
    return Result(
        data, "\n  ".join([f"{found.folder} is damaged:", *problems[:SHOWN], *more, REMEDY]), exit_status=1
    )
