"""The commands as functions. Each returns what `--json` prints, and raises an error of `factory.errors`.

A call is a process of its own, as starting Ray changes a process's environment and standard streams.
"""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

from factory.errors import BusyError, FactoryError, InputError

Path = str | os.PathLike[str]
Keys = Mapping[str, object] | None  # recipe keys, such as {"source.classes": ["car"]}


class Counts(TypedDict):
    read: int
    written: int
    rejected: int
    reused: int
    rows: int


class Published(TypedDict):
    status: Literal["published", "current", "refused"]
    release: str


class Ran(Published):
    counts: Counts
    scores: dict[str, Any]
    translator: str | None
    detector: str | None
    reason: NotRequired[str]  # why the gate refused it


class Trained(TypedDict):
    status: Literal["trained", "current"]
    translator: str | None


class Tuned(TypedDict):
    recipe: str
    objective: str
    start: float | None
    best: float
    settings: dict[str, Any]
    trials: list[dict[str, Any]]


class Evaluated(TypedDict):
    release: str
    scores: dict[str, Any]
    detector: str


class Predicted(TypedDict):
    results: str
    masks: str
    overlays: str
    counts: dict[str, int]
    rejects: list[str]


class Compared(TypedDict):
    extractor: str
    fid: float
    kid: float
    spectrum: float
    page: str


class Previewed(TypedDict):
    page: str
    picture: str
    images: int


class Verified(TypedDict):
    release: str
    counts: Counts
    problems: list[str]


class Exported(TypedDict):
    path: str
    rows: int
    lost: dict[str, int]


class Pruned(TypedDict):
    deleted: list[str]
    kept: dict[str, str]


def run(recipe: Path, keys: Keys = None) -> Ran:
    return _call("run", recipe, keys=keys)


def train(recipe: Path, keys: Keys = None) -> Trained:
    return _call("train", recipe, keys=keys)


def tune(recipe: Path, keys: Keys = None) -> Tuned:
    return _call("tune", recipe, keys=keys)


def preview(recipe: Path, keys: Keys = None) -> Previewed:
    return _call("preview", recipe, keys=keys)


def evaluate(release: Path, keys: Keys = None) -> Evaluated:
    return _call("evaluate", release, keys=keys)


def predict(model: Path, images: Path, keys: Keys = None) -> Predicted:
    return _call("predict", model, images, keys=keys)


def realism(made: Path, real: Path, keys: Keys = None, *, page: Path = "realism.html") -> Compared:
    return _call("realism", made, real, keys=keys, options=[f"--page={page}"])


def inspect(path: Path, keys: Keys = None) -> dict[str, Any]:
    return _call("inspect", path, keys=keys)


def verify(release: Path) -> Verified:
    return _call("verify", release)


def export(
    release: Path, format: Literal["coco", "yolo", "yolo_seg", "masks", "mosaic"], to: Path
) -> Exported:
    return _call("export", release, options=[f"--format={format}", f"--to={to}"])


def promote(release: Path, keys: Keys = None) -> Published:
    return _call("promote", release, keys=keys)


def pin(release: Path, *, remove: bool = False) -> None:
    _call("pin", release, options=["--remove"] * remove)


def prune(output: Path, *, keep: int, grace_hours: float = 24, models: bool = False) -> Pruned:
    options = [f"--keep={keep}", f"--grace-hours={grace_hours}", *["--models"] * models]
    return _call("prune", output, options=options)


def _call(command: str, *paths: Path, keys: Keys = None, options: list[str] | None = None) -> Any:
    overrides = [f"{key}={_text(value)}" for key, value in (keys or {}).items()]
    words = [command, "--json", *(options or ()), "--", *map(str, paths), *overrides]
    done = subprocess.run([sys.executable, "-m", "factory", *words], stdout=subprocess.PIPE)
    if not done.stdout:
        raise FactoryError(f"`factory {command}` ended with status {done.returncode}")
    result = json.loads(done.stdout.splitlines()[-1])
    if "error" in result:
        raise {2: InputError, 4: BusyError}.get(done.returncode, FactoryError)(result["error"])
    return result


def _text(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=str)
