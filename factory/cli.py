"""The command line. Each command's code loads only when it is called, so that mistakes fail at once."""

import argparse
import json
import os
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import closing, redirect_stdout
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

from factory.errors import FactoryError, InputError
from factory.memory import tidy_less, without_collection

RECIPE = {"recipe": "a recipe file, or the name of a shipped recipe such as rgb_to_thermal"}
RELEASE = {"release": "a release, or an output folder, meaning its latest"}


class Command(NamedTuple):
    summary: str
    positionals: dict[str, str]
    overrides: bool = True
    dry_run: bool = False
    options: Mapping[str, Mapping[str, Any]] = {}  # as argparse takes them


# Each is the function of its name, in the module of its name in factory.commands.
COMMANDS = {
    "run": Command(
        "fit what is missing, generate, evaluate, publish; resumes if run again", RECIPE, dry_run=True
    ),
    "train": Command("fit the translator alone", RECIPE, dry_run=True),
    "tune": Command(
        "search settings or try named cases, and write the best as a recipe", RECIPE, dry_run=True
    ),
    "evaluate": Command("what a model trained on a release scores on real frames", RELEASE),
    "predict": Command(
        "run a fitted detector, and write COCO results and overlays",
        {"model": "a detector's weights file", "images": "a folder of images, or a COCO file"},
    ),
    "realism": Command(
        "how far made images are from real ones: FID, KID, power spectrum and t-SNE",
        {"made": "a release, or a folder of images", "real": "a folder of real frames"},
        options={
            "--beside": {"action": "append", "default": [], "metavar": "PATH", "help": "a further set"},
            "--page": {"default": "realism.html", "metavar": "FILE", "help": "where the charts go"},
        },
    ),
    "inspect": Command(
        "what a source or release holds, and what is wrong with it", {"path": "a source or a release"}
    ),
    "verify": Command(
        "check a release's checksums, counts, and labels against pixels", RELEASE, overrides=False
    ),
    "preview": Command("show a dozen results in seconds", RECIPE),
    "export": Command(
        "another format, from a release's Parquet shards",
        RELEASE,
        overrides=False,
        options={
            "--format": {"required": True, "choices": ("coco", "yolo", "yolo_seg", "masks", "mosaic")},
            "--to": {"metavar": "FOLDER", "help": "by default a new one in the current folder"},
        },
    ),
    "schedule": Command(
        "print a crontab line or a Kubernetes CronJob that regenerates a data set",
        RECIPE,
        options={
            "--cron": {"required": True, "metavar": "TIMES", "help": "when, such as '0 2 * * *'"},
            "--kubernetes": {"metavar": "IMAGE", "help": "print a CronJob that runs this image"},
            "--cluster": {"metavar": "URL", "help": "submit each run as a job to this Ray cluster"},
            "--log": {"default": "factory.log", "metavar": "FILE", "help": "the crontab line's log file"},
        },
    ),
    "promote": Command("publish an earlier or refused release under a new number: a rollback", RELEASE),
    "pin": Command(
        "keep a release from being pruned",
        RELEASE,
        overrides=False,
        options={"--remove": {"action": "store_true", "help": "unpin it"}},
    ),
    "prune": Command(
        "delete old releases",
        {"output": "an output folder"},
        overrides=False,
        dry_run=True,
        options={
            "--keep": {"required": True, "type": int, "metavar": "N", "help": "spare the newest N"},
            "--models": {"action": "store_true", "help": "also delete the models that only they needed"},
            "--grace-hours": {
                "default": 24.0,
                "type": float,
                "metavar": "HOURS",
                "help": "spare those replaced this recently, which readers may still use (default 24)",
            },
        },
    ),
    "demo": Command(
        "draw a few labelled scenes and run the whole job on them", {"folder": "where to put it all"}
    ),
}
HUB_TIMEOUT = "HF_HUB_ETAG_TIMEOUT"
INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="factory",
        description="Labelled data sets for sensors that have none.",
        epilog="exit status: 0 done, 1 failed, 2 wrong command, recipe or input, 3 refused by the gate, "
        "4 another run holds the output",
    )
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, positionals, overrides, dry_run, options) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        for positional, description in positionals.items():
            command.add_argument(positional, metavar=positional.upper(), help=description)
        if overrides:
            command.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="recipe keys")
        for flag, settings in options.items():
            command.add_argument(flag, **settings)
        if dry_run:
            command.add_argument("--dry-run", action="store_true", help="show the plan, and write nothing")
        command.add_argument("--json", action="store_true", help="print the result as one JSON object")
    return parser


def _arguments(words: list[str]) -> dict[str, object]:
    parser = _parser()
    # argparse hands back the overrides that follow an option.
    namespace, rest = parser.parse_known_args(words)
    arguments = vars(namespace)
    if rest:
        if "overrides" not in arguments or any(word.startswith("-") for word in rest):
            parser.error(f"unrecognised arguments: {' '.join(rest)}")
        arguments["overrides"] = [*arguments["overrides"], *rest]
    del arguments["json"]
    return arguments


def cap_hub_timeout() -> None:
    """Some mirrors ask for years, and the hub's HTTP client then overflows `epoll` as it connects."""
    if (seconds := os.environ.get(HUB_TIMEOUT, "")).isdecimal():
        os.environ[HUB_TIMEOUT] = str(min(int(seconds), 86_400))


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    as_json = "--json" in words
    cap_hub_timeout()
    tidy_less()
    try:
        arguments = _arguments(words)
        name = str(arguments.pop("command"))
        with without_collection():
            from factory.console import Console

            command = getattr(import_module(f"factory.commands.{name}"), name)
        # A plugin may print, and standard output is for the result.
        with closing(Console()) as console, redirect_stdout(sys.stderr):
            result = command(console=console, **arguments)
    except KeyboardInterrupt:
        return _fail("interrupted", "interrupted; the same command resumes", INTERRUPTED, as_json)
    except FactoryError as error:
        return _fail(error.status, str(error), error.exit_status, as_json)
    except Exception as error:
        if not isinstance(error, OSError):
            traceback.print_exc()
        return _fail("failed", str(error), 1, as_json)
    print(json.dumps(result.data, default=str) if as_json else result.text)
    return int(result.exit_status)


def _fail(status: str, message: str, exit_status: int, as_json: bool) -> int:
    print(f"factory: {message}", file=sys.stderr)
    if as_json:
        print(json.dumps({"status": status, "error": message}))
    return exit_status
