"""What a weights file says about itself, read without loading torch."""

import json
from typing import Any

from factory.errors import InputError
from factory.storage import Location

FORMAT_VERSION = 1
MAX_HEADER_BYTES = 100_000_000  # the safetensors format's own limit


def read_description(file: Location) -> dict[str, Any]:
    with file.open() as stream:
        length = int.from_bytes(stream.read(8), "little")
        header = stream.read(length) if length <= MAX_HEADER_BYTES else b""
    try:
        description: dict[str, Any] = json.loads(json.loads(header)["__metadata__"]["factory"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is not a weights file of this program; `factory train` makes one") from None
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(f"{file} was written by a newer version of this program; upgrade to read it")
    return description
