"""Gathering what a run's report shows besides the release itself."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
import pyarrow as pa

from factory.errors import InputError
from factory.inputs import Source
from factory.inputs.roles import fingerprint, split_or_all
from factory.installation import code_version
from factory.isolation import sandboxed
from factory.pipeline.fitting import Model
from factory.report.looks import look
from factory.report.page import Background
from factory.report.pictures import Example, thumbnail
from factory.report.survey import LOOKS
from factory.sources.frames import Frames
from factory.storage import Location
from factory.units.index import Index

SHOWN_FRAMES = 8
Looks = tuple[list[list[float]], list[bytes]]


def background(
    index: Index,
    outcomes: pa.Table,
    model: Model,
    target: Source | None,
    changed: Mapping[str, int],
    work: Location,
) -> Background:
    examples = []
    for file in index.current_examples(outcomes):
        with suppress(msgspec.DecodeError):  # a power cut may have emptied it
            examples.append(msgspec.msgpack.decode(file.read(), type=Example))
    curves = model.weights and model.weights.parent / f"{Path(model.weights.name).stem}.losses.json"
    losses = json.loads(curves.read()) if curves and curves.is_file() else []
    return Background(examples, losses, changed, *(_real_looks(target, work) if target else ([], [])))


def _real_looks(target: Source, work: Location) -> Looks:
    """Kept until the frames or the code change."""
    items = split_or_all(target, "train")
    file = work / f"checked/target-looks/{fingerprint(items, 'source_id', 'stamp')}-{code_version()}"
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.msgpack.decode(file.read(), type=Looks)
    looks, pictures = [], []
    with sandboxed(), suppress(InputError):  # given weights need no readable frame
        for number, frame in enumerate(frames := Frames(target.reader, items).some(LOOKS)):
            looks.append(look(frame.image))
            if number % -(-len(frames) // SHOWN_FRAMES) == 0:
                pictures.append(thumbnail(frame.image))
    file.parent.delete()
    file.write(msgspec.msgpack.encode((looks, pictures)))
    return looks, pictures
